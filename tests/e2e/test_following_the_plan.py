"""Reservations get their room on time, and their jobs can start before it (YARN-4003, scaled down)."""
import time

import pytest

from harness import EMULATED, alive, stays, wait_for
from harness.reservations import HOUR, PLAN, UNIT, book, change, now, stage


def classes(job):
    counts = job.get()["counts"]
    return counts["guaranteed"], counts["opportunistic"]


def start(cluster, class_, count, runs_as="guaranteed", **fields):
    job = cluster.workload(class_, count=count, **UNIT, **fields)
    job.processes = [job.running_as(runs_as, index) for index in range(count)]
    return job


class Yarn4003:
    """Two nodes of 8 units, one booked by the queue `rest`. R1 and R2 hold half of the plan each, and R3
    nothing until `grow_r3`, when it takes half of theirs."""

    def __init__(self, cluster):
        self.cluster = cluster
        cluster.start_allocator(PLAN.format("max_master_percent = 50"))
        for name in "n1", "n2":
            cluster.add_agent(name, "--label", name, cpus=8, memory="1G")
        start(cluster, "guaranteed", 8, queue="rest", require=["n2"])
        self.early = [book(cluster, stage(2, 2 * HOUR), stage(2)) for _ in range(2)]
        self.r3 = book(cluster, stage(4), arrival=now() + HOUR + 1)

    def fill_r1_and_r2(self):
        jobs = [start(self.cluster, "flexible", 4, reservation=each["id"]) for each in self.early]
        return [process for job in jobs for process in job.processes]

    def start_r3(self, runs_as, **fields):
        """A master and three workers."""
        return start(self.cluster, "flexible", 4, runs_as, master=True, reservation=self.r3["id"], **fields)

    def wait_for_lending(self):
        wait_for(lambda: all(node["lendable"]["memory_mib"] >= 512 and node["lendable"]["cpus"] >= 4
                             for node in self.cluster.listing("nodes")), "both nodes to lend")

    def grow_r3(self):
        """Brings the instant forward, so that no test races it."""
        instant = now() + (20 if EMULATED else 2)
        for each in self.early:
            change(self.cluster, each, stage(2, 2 * HOUR), stage(2, instant - each["start"]))
        change(self.cluster, self.r3, stage(4), arrival=instant)
        return instant


@pytest.fixture
def scene(bare_cluster):
    return Yarn4003(bare_cluster)


def test_r3_borrows_beside_idle_owners_and_is_promoted_in_place(scene):
    owners = scene.fill_r1_and_r2()
    scene.wait_for_lending()
    job = scene.start_r3("opportunistic")
    assert {container["node"] for container in job.get()["containers"]} == {"n1"}
    instant = scene.grow_r3()
    wait_for(lambda: classes(job) == (4, 0), "the promotions")
    assert all(event["time"] >= instant for event in job.events("promoted"))
    assert [container["pid"] for container in job.get()["containers"]] == [p.pid for p in job.processes]
    totals = scene.cluster.status()["totals"]
    assert (totals["demotions"], totals["evictions"]) == (4, 0) and all(alive(p.pid) for p in owners)


def test_r3_owns_unallocated_room_until_r1_and_r2_ask_for_it(scene):
    job = scene.start_r3("guaranteed")
    first = start(scene.cluster, "guaranteed", 4, reservation=scene.early[0]["id"])
    assert classes(job) == (4, 0)
    second = start(scene.cluster, "guaranteed", 3, reservation=scene.early[1]["id"])
    assert classes(job) == (1, 3) and job.container(0)["class"] == "guaranteed"
    start(scene.cluster, "guaranteed", 1, reservation=scene.early[1]["id"])
    assert (classes(first), classes(second), classes(job)) == ((4, 0), (3, 0), (0, 4))
    assert all(alive(process.pid) for process in job.processes)


def test_when_r1_and_r2_spike_r3_yields_workers_and_finishes_after_it_grows(scene):
    owners = scene.fill_r1_and_r2()
    scene.wait_for_lending()
    job = scene.start_r3("opportunistic", require=["n1"])
    for process in job.processes:
        process.ask("grow 70")
    for process in owners:
        process.ask("grow 88")
    wait_for(lambda: job.events("evicted"), "a worker to be evicted")
    assert all(process.ask("ping") == 88 for process in owners)
    evicted = {event["index"] for event in job.events("evicted")}
    assert evicted < {1, 2, 3}

    scene.grow_r3()
    wait_for(lambda: classes(job) == (4, 0), "all of R3 to run as owners")
    assert job.container(0)["pid"] == job.processes[0].pid
    for container in reversed(job.get()["containers"]):
        job.process(container["index"], container["attempt"]).tell("exit 0")
        job.wait_container(container["index"], state="succeeded")
    assert job.wait()["state"] == "succeeded"


def test_a_flood_of_masters_is_bounded_by_the_limit_at_the_peak(scene):
    scene.fill_r1_and_r2()
    scene.wait_for_lending()
    jobs = [scene.cluster.workload("flexible", master=True, reservation=scene.r3["id"], **UNIT)
            for _ in range(12)]

    def half_of_the_peak_runs():
        return [len(job.started()) for job in jobs] == [1, 1] + [0] * 10

    wait_for(half_of_the_peak_runs, "two masters to start")
    stays(half_of_the_peak_runs, "two masters run", 1)
    assert jobs[2].get()["waiting"]["code"] == "master_limit"


@pytest.mark.parametrize("restart", [False, True], ids=["undisturbed", "restarted"])
def test_a_reservation_that_begins_on_a_full_node_runs_within_a_second(bare_cluster, restart):
    cluster = bare_cluster
    cluster.start_allocator('queue "plan" { guarantee = "100%" reservable = true }')
    cluster.add_agent(cpus=4, memory="512M")
    others = start(cluster, "guaranteed", 4)
    reservation = book(cluster, stage(2), arrival=now() + HOUR)
    job = cluster.workload("guaranteed", count=2, reservation=reservation["id"], **UNIT)
    begins = now() + (30 if EMULATED else 4 if restart else 2)
    change(cluster, reservation, stage(2), arrival=begins)
    if restart:
        cluster.allocator.kill()
        cluster.start_allocator()
    wait_for(job.started, "the job to start")
    assert time.time() >= begins
    for index in range(2):
        job.running_as("guaranteed", index)
        assert job.container(index)["started_at"] - begins < (10 if EMULATED else 1)
    assert classes(others) == (2, 2) and all(alive(process.pid) for process in others.processes)
