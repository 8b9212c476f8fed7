"""A container keeps to its own limit, and its end leaves nothing behind."""
import os
import pwd
import signal
from pathlib import Path

import pytest

from harness import alive, wait_for
from harness.cgroups import folders_of, home


@pytest.mark.kernel
@pytest.mark.parametrize("class_", ["guaranteed", "opportunistic"])
def test_breaking_its_own_limit_fails_a_job_and_harms_nobody(cluster, backend, class_):
    cluster.add_agent(cpus=16, memory="1G")
    bystanders = [cluster.owner(memory_mib=128), cluster.borrower("opportunistic", memory_mib=128)]
    for job in bystanders:
        job.process().ask("grow 100")
    culprit = cluster.workload(class_, memory_mib=64)
    culprit.running_as(class_).tell("grow 200")

    assert culprit.wait()["state"] == "failed"
    container = culprit.container()
    assert (container["reason"], container["attempt"], container["evictions"]) == ("out_of_memory", 1, 0)
    assert "64" in container["message"]
    for job in bystanders:
        assert job.process().ask("ping") == 100
        job.finish()
    assert cluster.status()["totals"]["evictions"] == 0


@pytest.mark.kernel
@pytest.mark.parametrize("ending", ["cancelled", "succeeded"])
def test_an_ended_job_leaves_no_process_and_no_cgroup(cluster, backend, ending):
    cluster.add_agent()
    job = cluster.owner()
    process = job.process()
    daemon = int(process.ask("detach"))
    assert alive(daemon) and os.getsid(daemon) != os.getsid(process.pid)
    cgroups = {process.cgroup("cpu"), process.cgroup("memory")} if backend != "none" else set()
    assert cgroups <= set(folders_of(daemon).values()) - set(home().values())
    variables = Path(f"/proc/{process.pid}/environ").read_text().split("\0")
    (scratch,) = [Path(v.partition("=")[2]) for v in variables if v.startswith("TMPDIR=")]
    (scratch / "litter").touch()

    job.cancel() if ending == "cancelled" else process.tell("exit 0")
    assert job.wait()["state"] == ending
    assert not alive(process.pid) and not alive(daemon)
    wait_for(lambda: not any(path.exists() for path in [scratch, *cgroups]), "its cgroups and TMPDIR to go")


def test_a_cancelled_job_is_warned_first(cluster):
    cluster.add_agent()
    script = "trap 'touch warned; exit' TERM; touch ready; while :; do sleep 0.05; done"
    job = cluster.submit(["sh", "-c", script])
    wait_for((cluster.folder / "ready").exists, "the job to be ready")
    job.cancel()
    assert job.wait()["state"] == "cancelled"
    assert (cluster.folder / "warned").exists()


def test_exit_codes_are_those_of_a_shell(cluster, backend):
    cluster.add_agent()
    scripts = {"exit 0": 0, "exit 3": 3, "kill -SEGV $$": 128 + signal.SIGSEGV, "kill -KILL $$": 137}
    jobs = {cluster.submit(["sh", "-c", f"ulimit -c 0; {script}"]): code for script, code in scripts.items()}
    for job, code in jobs.items():
        assert job.wait()["state"] == ("failed" if code else "succeeded")
        assert (job.container()["exit_code"], job.container()["reason"]) == (code, "exited" if code else None)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can run a job as another user")
@pytest.mark.backends("cgroup2", "cgroup1")
def test_a_job_runs_as_its_user_and_cannot_read_the_keys(cluster, backend):
    cluster.add_agent()
    pid = cluster.owner(user="nobody").process().pid
    status = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    account = pwd.getpwnam("nobody")
    assert set(status["Uid"].split()) == {str(account.pw_uid)}
    assert set(status["Gid"].split() + status["Groups"].split()) == {str(account.pw_gid)}
    for secret in "join.key", "admin.token":
        assert (cluster.state / secret).exists()
        job = cluster.submit(["cat", cluster.state / secret], user="nobody")
        assert job.wait()["containers"][0]["exit_code"] == 1


def test_shared_pages_are_counted_once(cluster, backend):
    cluster.add_agent()
    job = cluster.owner(memory_mib=512)
    job.process().ask("grow 100")
    for _ in range(8):
        job.process().ask("detach")
    job.process().ask("grow 150")
    used = wait_for(lambda: (mib := job.container()["used"]["memory_mib"]) >= 145 and mib, "its use to show")
    assert used < 180
