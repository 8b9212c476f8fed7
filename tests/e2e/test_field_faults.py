"""Faults reported against other schedulers, with real daemons. docs/testing.md lists them all."""
import datetime
import os
import shutil
import time
from pathlib import Path

import pytest

from harness import WARMUP_S, alive, oom_score_adj, stays, wait_for

LIBFAKETIME = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None)


def test_the_agent_alone_evicts_in_time_at_a_gib_a_second(cluster, backend, record_property):
    agent = cluster.add_agent(memory="2G")
    owner = cluster.owner(cpus=16, memory_mib=2048)
    borrower = cluster.borrower("opportunistic", memory_mib=1032, requeue=False)
    borrower.process().ask("grow 1024")
    owner.process().ask("grow 256")
    cluster.allocator.pause()

    owner.process().ask("grow 900 1024")  # With the borrower's 1,024 MiB, just over the line of 1,920.
    crossed = time.monotonic()
    owner.process().tell("grow 2000 1024")
    wait_for(lambda: ", evicted: " in agent.log, "the agent to evict", poll_s=0.001)
    record_property("ms from the eviction line to a signal", round(1000 * (time.monotonic() - crossed)))
    owner.process().answer()

    cluster.allocator.resume()
    assert borrower.wait()["containers"][0]["message"].startswith("Memory ran short")
    assert not alive(borrower.process().pid) and owner.process().ask("ping") == 2000


def test_a_culprit_fails_and_a_victim_runs_again(cluster, backend):
    cluster.add_agent(memory="512M")
    owner = cluster.owner(cpus=16, memory_mib=512)
    culprit, victim = cluster.borrower(memory_mib=32), cluster.borrower(memory_mib=128)
    victim.process().ask("grow 100")
    culprit.process().tell("grow 64")
    assert culprit.wait()["containers"][0]["reason"] == "out_of_memory"
    owner.process().ask("grow 480 1024")
    victim.wait_container(evictions=1)
    owner.finish()
    victim.process(attempt=2)
    victim.finish()
    assert cluster.get(f"{victim.path}/containers/0")["attempts"][0]["reason"] == "evicted"
    assert victim.get()["counts"]["failed"] == 0 and len(culprit.started()) == 1


def test_a_job_prints_the_oom_score_of_its_class_and_never_the_agents(cluster, backend):
    Path(f"/proc/{cluster.add_agent().pid}/oom_score_adj").write_text("300")
    owner = cluster.owner(cpus=16)
    show = "cat /proc/$$/oom_score_adj"
    script = f"{show} >first; until [ -e go ]; do sleep 0.02; done; {show}"
    job = cluster.submit(["sh", "-c", script], "flexible")
    first = cluster.folder / "first"
    assert wait_for(lambda: first.exists() and first.read_text(), "its first line") == "1000\n"
    assert oom_score_adj(owner.process().pid) == 0
    pid = wait_for(lambda: job.container()["pid"], "its pid")
    owner.finish()
    wait_for(lambda: oom_score_adj(pid) != 1000, "the promotion")
    (cluster.folder / "go").touch()
    job.wait()
    assert cluster.cli("logs", job.id).stdout == "0\n"


@pytest.mark.kernel
@pytest.mark.skipif(os.geteuid() != 0, reason="only root can delegate a cgroup")
@pytest.mark.backends("cgroup2", "cgroup1")
def test_promotion_lifts_the_idle_class_without_root(cluster, backend):
    key = shutil.copy(cluster.state / "join.key", cluster.folder)
    agent = cluster.add_agent(key=key)
    agent.stop()
    delegated = cluster.enclosures[0].folders
    for folder in [cluster.folder / "agent-n1", *delegated]:
        for path in [folder, *folder.rglob("*")]:
            shutil.chown(path, "nobody")
    shutil.chown(key, "nobody")
    agent.command[:0] = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"]
    agent.start()

    owner = cluster.owner(cpus=16, user="nobody")
    process = cluster.borrower(user="nobody").process()
    idle = process.cgroup("cpu") / "cpu.idle"
    assert any(folder in idle.parents for folder in delegated)
    if not idle.exists():
        pytest.skip("needs Linux 5.15")
    assert (idle.read_text(), oom_score_adj(process.pid)) == ("1\n", 1000)
    owner.finish()
    wait_for(lambda: (idle.read_text(), oom_score_adj(process.pid)) == ("0\n", 0), "the promotion")
    assert os.sched_getscheduler(process.pid) == os.SCHED_OTHER


def test_churning_borrowers_leave_lendable_memory_flat(cluster, backend):
    """Each grows for 100 ms. What a finished one held must not be booked to anybody else."""
    cluster.add_agent(memory="512M")
    cluster.owner(cpus=16, memory_mib=512).process().ask("grow 100")
    wait_for(lambda: cluster.node()["guaranteed"]["used"]["memory_mib"] >= 100, "the owner's use to show")
    # Of 512 MiB, the owner uses 100, and a new node keeps back about 95 more.
    wait_for(lambda: cluster.node()["lendable"]["memory_mib"] > 312, "its warm-up to end")
    seen = []
    for _ in range(10):
        job = cluster.borrower("opportunistic", memory_mib=64)
        job.process().ask("grow 48 480")
        job.finish()
        seen.append(cluster.node()["lendable"]["memory_mib"])
    assert max(seen) - min(seen) < 4 and min(seen) > 312, seen


def test_nothing_starts_on_a_node_just_over_its_eviction_line(cluster, backend):
    cluster.add_agent(memory="512M")
    cluster.owner(cpus=16, memory_mib=512).process().ask("grow 484")
    wait_for(lambda: cluster.node()["guaranteed"]["used"]["memory_mib"] > 480, "the node to be over the line")
    job = cluster.workload("opportunistic", memory_mib=16, count=3)
    stays(lambda: not job.events("started"), "the borrowers wait", 4 * WARMUP_S)


@pytest.mark.skipif(not LIBFAKETIME, reason="needs libfaketime")
@pytest.mark.parametrize("hours", [-1, 1])
def test_an_agents_wall_clock_may_be_wrong_and_jump(bare_cluster, hours):
    cluster, clock = bare_cluster, bare_cluster.folder / "clock"

    def set_clock(offset_h):
        clock.with_suffix(".new").write_text(f"{offset_h:+}h")
        clock.with_suffix(".new").replace(clock)

    def logged_offset_h():
        stamp = datetime.datetime.fromisoformat(agent.log.splitlines()[-1].split()[0].replace("Z", "+00:00"))
        return round((stamp.timestamp() - time.time()) / 3600)

    cluster.start_allocator('node_timeout = "10s"')
    set_clock(hours)
    agent = cluster.add_agent("n1", "--grace", "30m")
    wait_for(lambda: "joined the allocator" in agent.log, "it to join")
    agent.stop()
    agent.popen_options["env"].update(LD_PRELOAD=str(LIBFAKETIME), FAKETIME_TIMESTAMP_FILE=str(clock),
                                      FAKETIME_NO_CACHE="1", DONT_FAKE_MONOTONIC="1")
    agent.start()
    wait_for(lambda: agent.log.count("joined the allocator") == 2, "it to join with the wrong time")
    assert logged_offset_h() == hours
    spinner, stubborn = cluster.owner(cpus=4), cluster.owner()
    spinner.process().ask("spin 1")
    stubborn.process().ask("ignore 15")
    stubborn.cancel()
    wait_for(lambda: spinner.container()["used"]["cpus"], "its use to show")

    def unaffected():
        return (cluster.node()["state"] == "ready" and 0 < spinner.container()["used"]["cpus"] < 1.5
                and alive(stubborn.process().pid))

    for offset_h in 0, -hours:
        set_clock(offset_h)
        stays(unaffected, "the node is ready, its use is right, and the grace time runs", 1.5)
        probe = cluster.owner()
        probe.cancel()
        assert probe.wait()["state"] == "cancelled" and logged_offset_h() == offset_h
    cluster.allocator.kill()
    cluster.start_allocator()
    spinner.finish()
    stubborn.process().tell("exit 0")
    assert not cluster.events("node_lost") and len(spinner.started()) == 1
