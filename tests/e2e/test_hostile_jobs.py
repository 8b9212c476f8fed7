"""Jobs that misbehave, and hosts that make protection hard, cost an owner nothing."""
import contextlib
import errno
import os
import subprocess
from pathlib import Path

import pytest

from harness import EMULATED, alive, oom_score_adj, wait_for

GROWTH_MIB_PER_S = 0 if EMULATED else 1024
TASKS = 32


@contextlib.contextmanager
def bystanders(cluster):
    """An owner and a borrower that must come through whatever happens meanwhile, as must the node."""
    jobs = [cluster.owner(memory_mib=64), cluster.borrower("opportunistic", memory_mib=64)]
    for job in jobs:
        job.process().ask("grow 32")
    yield
    assert cluster.submit(["true"], "guaranteed").wait()["state"] == "succeeded"
    for job in jobs:
        assert job.process().ask("ping") == 32
        job.finish()
    assert cluster.status()["totals"]["evictions"] == 0


def booked_node(cluster):
    """An idle owner of all 256 MiB, and a borrower that holds 96 of them."""
    owner = cluster.owner(cpus=16, memory_mib=256)
    borrower = cluster.borrower("opportunistic", memory_mib=128, requeue=False)
    borrower.process().ask("grow 96")
    return owner, borrower


def check_that_the_owner_gets_its_memory(owner, borrower):
    owner.process().ask(f"grow 240 {GROWTH_MIB_PER_S}")
    assert borrower.wait()["containers"][0]["reason"] == "evicted"
    assert not alive(borrower.process().pid) and owner.process().ask("ping") == 240


def test_a_flood_of_output_is_cut_off(cluster, backend):
    cluster.add_agent("n1", "--max-output", "1M")
    with bystanders(cluster):
        flood = cluster.submit(["sh", "-c", "yes | head -c 64M >&2; touch flooded; exec yes"], "guaranteed")
        wait_for((cluster.folder / "flooded").exists, "64 MiB to have been written")
    assert sum(path.stat().st_size for path in (cluster.folder / "agent-n1/output").iterdir()) < 1025 << 10
    flood.cancel()
    assert flood.wait()["state"] == "cancelled"
    assert "output reached the limit of 1 MiB" in cluster.cli("logs", flood.id).stderr


@pytest.mark.kernel
@pytest.mark.backends("cgroup2", "cgroup1")
def test_endless_forks_stop_at_the_limit(cluster, backend):
    cluster.add_agent("n1", "--max-tasks", TASKS)
    with bystanders(cluster):
        bomb = cluster.owner(memory_mib=128)
        cgroup = bomb.process().cgroup("pids")
        assert int((cgroup / "pids.max").read_text()) == TASKS
        bomb.process().ask("multiply")
        wait_for(lambda: int((cgroup / "pids.events").read_text().split()[1]) > 100, "forks to be refused")
        assert int((cgroup / "pids.current").read_text()) <= TASKS
    bomb.cancel()
    assert bomb.wait()["state"] == "cancelled"
    wait_for(lambda: not cgroup.exists(), "its cgroup to go")


@pytest.mark.backends("none")
def test_without_cgroups_many_forks_end_with_their_job(cluster, backend):
    cluster.add_agent("n1", "--grace", "0s")
    with bystanders(cluster):
        job = cluster.owner(memory_mib=128)
        pids = [int(job.process().ask("detach")) for _ in range(100)]
        assert all(map(alive, pids))
    job.cancel()
    assert job.wait()["state"] == "cancelled" and not any(map(alive, pids))


@pytest.mark.kernel
@pytest.mark.backends("cgroup2", "cgroup1")
def test_filling_dev_shm_breaks_only_the_jobs_own_limit(cluster, backend):
    if subprocess.run(["unshare", "--mount", "true"], capture_output=True).returncode:
        pytest.skip("needs the right to mount")
    cluster.add_agent()
    path = Path("/dev/shm") / cluster.folder.name
    with bystanders(cluster):
        job = cluster.submit(["dd", "if=/dev/zero", f"of={path}", "bs=1M", "count=2048"], memory_mib=64)
        assert job.wait()["containers"][0]["reason"] == "out_of_memory"
    assert not path.exists()
    wait_for(lambda: cluster.node()["lendable"]["memory_mib"] > 832, "its memory to be lent again")


@pytest.mark.kernel
def test_a_borrower_that_resets_its_oom_score_is_still_the_victim(cluster, backend):
    cluster.add_agent(memory="256M")
    owner, borrower = booked_node(cluster)
    borrower.process().ask("adjust 0")
    wait_for(lambda: oom_score_adj(borrower.process().pid) == 1000, "the agent to put the score back")
    if backend != "none":
        cluster.agents[0].pause()
        owner.process().ask(f"grow 240 {GROWTH_MIB_PER_S}")
        cluster.agents[0].resume()
    check_that_the_owner_gets_its_memory(owner, borrower)


@pytest.mark.kernel
@pytest.mark.backends("cgroup2", "cgroup1")
@pytest.mark.parametrize("agent", ["running", "paused"])
def test_on_a_host_with_swap_a_borrower_goes_and_the_owner_stays_in_memory(cluster, backend, agent):
    if len(Path("/proc/swaps").read_text().splitlines()) < 2:
        pytest.skip("needs a host with swap")
    daemon = cluster.add_agent(memory="256M")
    owner, borrower = booked_node(cluster)
    if agent == "paused":
        daemon.pause()
    owner.process().ask(f"grow 240 {GROWTH_MIB_PER_S}")
    daemon.resume()
    check_that_the_owner_gets_its_memory(owner, borrower)
    assert "VmSwap: 0 kB" in " ".join(Path(f"/proc/{owner.process().pid}/status").read_text().split())


@pytest.fixture
def small_disk(cluster):
    """The state folder of the agent n1."""
    folder = cluster.folder / "agent-n1"
    folder.mkdir()
    options = f"size=256k,mode=700,uid={cluster.folder.stat().st_uid}"
    if subprocess.run(["mount", "-ttmpfs", "-o", options, "small", folder], capture_output=True).returncode:
        pytest.skip("needs the right to mount")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


def test_an_agent_with_a_full_disk_protects_owners_and_recovers(cluster, backend, small_disk):
    agent = cluster.add_agent(memory="256M")
    owner, borrower = booked_node(cluster)
    for record in (small_disk / "records").iterdir():  # Or the rest of its last page would take more lines.
        with record.open("a") as lines:
            lines.write("\n" * (-record.stat().st_size % os.sysconf("SC_PAGESIZE")))
    with pytest.raises(OSError) as refusal:
        (small_disk / "filler").write_bytes(bytes(1 << 20))
    assert refusal.value.errno == errno.ENOSPC

    agent.kill()
    agent.start()
    wait_for(lambda: not agent.running() or agent.log.count("joined the allocator") == 2, "its return")
    assert agent.running()
    check_that_the_owner_gets_its_memory(owner, borrower)

    (small_disk / "filler").unlink()
    owner.finish()
    assert cluster.submit(["true"]).wait()["state"] == "succeeded"
