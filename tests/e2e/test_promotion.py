"""Waiting jobs and running borrowers stand in one line, and a borrower is promoted where it runs."""
import subprocess

import pytest

from harness import WARMUP_S, oom_score_adj, stays, wait_for
from harness.cgroups import folders_of

QUARTER = {"cpus": 4, "memory_mib": 128}


def kernel_settings(process, backend):
    settings = {"oom_score_adj": oom_score_adj(process.pid)}
    if backend != "none":
        files = {"cpu": ["cpu.idle", "cpu.weight", "cpu.shares"], "memory": ["memory.low", "memory.min"]}
        paths = [process.cgroup(controller) / name for controller, names in files.items() for name in names]
        settings.update({path.name: int(path.read_text()) for path in paths if path.exists()})
        settings["weight"] = settings.pop("cpu.weight", None) or settings.pop("cpu.shares", 0)
    settings["io_class"] = subprocess.check_output(["ionice", "-p", str(process.pid)], text=True)
    return settings


def classes(*jobs):
    return [job.container()["class"] for job in jobs]


@pytest.mark.kernel
def test_borrowers_are_promoted_in_ticket_order(cluster, backend):
    cluster.add_agent(cpus=16, memory="1G")
    owners = [cluster.owner(**QUARTER) for _ in range(4)]
    never = cluster.borrower("opportunistic", **QUARTER)
    first, second = cluster.borrower(**QUARTER), cluster.borrower(**QUARTER)
    later = cluster.workload("guaranteed", **QUARTER)

    owners[0].finish()
    first.wait_container(class_="guaranteed")
    assert classes(never, first, second, later) == ["opportunistic", "guaranteed", "opportunistic", None]
    owners[1].finish()
    second.wait_container(class_="guaranteed")
    assert classes(never, first, second, later) == ["opportunistic", "guaranteed", "guaranteed", None]
    owners[2].finish()
    later.running_as("guaranteed")
    owners[3].finish()
    stays(lambda: classes(never) == ["opportunistic"], "free room promotes no opportunistic job", WARMUP_S)

    for job in never, first, second:
        (process,) = job.started()
        process.ask("ping")
        assert (job.container()["pid"], job.container()["attempt"]) == (process.pid, 1)
    assert oom_score_adj(never.process().pid) == 1000
    assert [event["job"] for event in cluster.events("promoted")] == [first.id, second.id]
    assert cluster.status()["totals"]["promotions"] == 2


@pytest.mark.kernel
def test_promotion_changes_the_kernels_settings_in_place(cluster, backend):
    cluster.add_agent(cpus=8, memory="1G")
    leaving, staying = cluster.owner(**QUARTER), cluster.owner(**QUARTER)
    process = cluster.borrower(**QUARTER).process()
    child = int(process.ask("detach"))
    of_owner = kernel_settings(staying.process(), backend)
    of_borrower = kernel_settings(process, backend)
    assert of_borrower["oom_score_adj"] == 1000 and of_owner["oom_score_adj"] <= 0
    if backend != "none":
        assert (of_borrower.get("cpu.idle", 1), of_owner.get("cpu.idle", 0)) == (1, 0)
        assert of_owner["weight"] > 1000 * of_borrower["weight"]
        assert "idle" in of_borrower["io_class"] and "idle" not in of_owner["io_class"]
    if backend == "cgroup2":
        assert of_borrower["memory.low"] + of_borrower["memory.min"] == 0
        assert of_owner["memory.low"] + of_owner["memory.min"] >= QUARTER["memory_mib"] << 20
    cgroups = folders_of(process.pid)

    leaving.finish()
    wait_for(lambda: kernel_settings(process, backend) == of_owner, f"the settings to become {of_owner}")
    assert folders_of(process.pid) == cgroups
    wait_for(lambda: oom_score_adj(child) == of_owner["oom_score_adj"], "its child to be promoted too")


def borrower_with_a_hold(cluster):
    """It runs on n1, and its turn has come on n2. Gives it, n1's owner and a later job."""
    cluster.add_agent("n1", cpus=16, memory="512M")
    here = cluster.owner(cpus=16, memory_mib=512)
    cluster.add_agent("n2", "--lend", "off", cpus=4, memory="256M")
    there = cluster.owner(cpus=4, memory_mib=256)
    job = cluster.borrower(memory_mib=200)
    assert job.container()["hold"] is None or not job.container()["hold"]["complete"]
    later = cluster.workload("guaranteed", memory_mib=200)

    there.finish()
    job.wait_container(hold={"node": "n2", "resources": {"cpus": 0.05, "memory_mib": 200}, "complete": True})
    job.wait_container(node="n1", class_="opportunistic", pid=job.process().pid, attempt=1)
    stays(lambda: later.get()["state"] == "pending", "the hold keeps a later job out", WARMUP_S)
    return job, here, later


def test_an_evicted_borrower_restarts_on_its_hold(cluster):
    job, owner, later = borrower_with_a_hold(cluster)
    job.process().ask("grow 100")
    owner.process().ask("grow 450 200")
    job.running_as("guaranteed", attempt=2)
    job.wait_container(node="n2", evictions=1, hold=None)
    assert later.get()["state"] == "pending"


def test_a_borrower_gives_up_its_hold_when_its_own_node_frees(cluster):
    job, owner, later = borrower_with_a_hold(cluster)
    owner.finish()
    job.wait_container(node="n1", class_="guaranteed", pid=job.process().pid, hold=None)
    later.running_as("guaranteed")
    assert cluster.status()["held"] == {"cpus": 0, "memory_mib": 0}
