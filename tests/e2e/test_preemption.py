"""A queue regains its guarantee by demotion, and something is evicted only for room that is really needed."""
import time

import pytest

from harness import alive, stays, wait_for
from harness.queues import HALVES, size

THIRDS = "".join(f'queue "{name}" {{ guarantee = "cpus=20,memory=640M" }}\n' for name in "abc")


def classes(job):
    counts = job.get()["counts"]
    return counts["guaranteed"], counts["opportunistic"]


def fill(cluster, count, class_="flexible", **request):
    """Owners of queue a. Gives the job and its processes."""
    job = cluster.workload(class_, queue="a", count=count, **request)
    return job, [job.running_as("guaranteed", index) for index in range(count)]


@pytest.mark.parametrize("extra", [[], ["--resource", "licence=5"]], ids=["plain", "unused resource"])
def test_exactly_enough_is_demoted_when_one_resource_is_full(bare_cluster, extra):
    """YARN-8292, with memory in units of 64 MiB."""
    cluster = bare_cluster
    cluster.start_allocator(THIRDS)
    cluster.add_agent("n1", *extra, cpus=60, memory="1920M")
    a, processes = fill(cluster, 10, cpus=2, memory_mib=192)
    c = cluster.workload("guaranteed", queue="c", count=10, cpus=2, memory_mib=192)

    def settled():
        return classes(a) == (6, 4) and classes(c) == (4, 0)

    wait_for(settled, "four to change hands")
    stays(settled, "four have changed hands", 1.5)
    assert cluster.status()["totals"]["demotions"] == 4 and all(alive(p.pid) for p in processes)


@pytest.mark.parametrize("class_", ["flexible", "guaranteed"])
def test_idle_owners_become_borrowers_and_are_promoted_again(bare_cluster, backend, class_):
    cluster = bare_cluster
    cluster.start_allocator(HALVES)
    cluster.add_agent(cpus=16, memory="1G")
    a, processes = fill(cluster, 4, class_, cpus=4, memory_mib=256)
    b = cluster.workload("flexible", queue="b", count=2, cpus=4, memory_mib=256)
    newcomers = [b.running_as("guaranteed", index) for index in range(2)]
    assert [event["message"] for event in b.events("started")] == ["as an owner"] * 2
    assert classes(a) == (2, 2) and len(a.events("demoted")) == 2
    assert size(cluster.get("/v1/queues/a")["borrowed"]) == size(cluster.get("/v1/queues/b")["allocated"])
    stays(lambda: all(alive(p.pid) for p in processes), "the demoted keep running", 1.5)

    for process in newcomers:
        process.tell("exit 0")
    wait_for(lambda: classes(a) == (4, 0), "the promotions")
    assert [c["pid"] for c in a.get()["containers"]] == [p.pid for p in processes]
    assert all(p.ask("ping") == 0 for p in processes) and cluster.status()["totals"]["evictions"] == 0


def test_the_demoted_are_evicted_only_when_their_memory_is_needed(bare_cluster, backend):
    cluster = bare_cluster
    cluster.start_allocator(HALVES)
    cluster.add_agent(cpus=16, memory="1G")
    a, processes = fill(cluster, 2, cpus=8, memory_mib=512)
    for process in processes:
        process.ask("grow 320")
    b = cluster.owner(queue="b", cpus=8, memory_mib=512)
    (victim,) = [event["index"] for event in a.events("demoted")]
    stays(lambda: all(alive(p.pid) for p in processes), "nobody is evicted for an idle owner", 1.5)

    b.process().ask("grow 480 256")
    assert b.process().ask("ping") == 480
    a.wait_container(victim, evictions=1)
    assert not alive(processes[victim].pid) and processes[1 - victim].ask("ping") == 320
    b.finish()
    a.process(victim, attempt=2)


def test_a_gpu_is_taken_by_eviction_after_the_warning(bare_cluster, backend):
    cluster = bare_cluster
    cluster.start_allocator(HALVES)
    cluster.add_agent("n1", "--resource", "gpu=2", "--grace", "1s")
    notes = cluster.folder / "notes"
    notes.mkdir()
    notes.chmod(0o777)
    stubborn = ('trap "touch notes/warned$SUBLET_INDEX" TERM; touch notes/ready$SUBLET_INDEX; '
                'while :; do sleep 0.1; done')
    a = cluster.submit(["sh", "-c", stubborn], queue="a", count=2, countable={"gpu": 1})
    wait_for(lambda: len(list(notes.glob("ready*"))) == 2, "both to catch the signal")
    pids = [a.wait_container(index, state="running")["pid"] for index in range(2)]

    asked = time.monotonic()
    b = cluster.workload("guaranteed", queue="b", countable={"gpu": 1})
    b.process()
    waited, survivors = time.monotonic() - asked, [pid for pid in pids if alive(pid)]
    (victim,) = [event["index"] for event in a.events("demoted")]
    assert waited >= 1 and survivors == [pids[1 - victim]]
    assert [path.name for path in notes.glob("warned*")] == [f"warned{victim}"]
    a.wait_container(victim, state="pending", reason="evicted")
    b.running_as("guaranteed")


def test_a_queue_that_is_not_preemptable_keeps_its_owners(bare_cluster):
    cluster = bare_cluster
    cluster.start_allocator(HALVES.replace("}", "preemptable = false }", 1))
    cluster.add_agent()
    a, _ = fill(cluster, 2, cpus=8, memory_mib=512)
    b = cluster.workload("guaranteed", queue="b", cpus=8, memory_mib=512)
    stays(lambda: classes(a) == (2, 0) and b.get()["state"] == "pending", "b waits", 1)
    assert "no_victims" in [reason["code"] for reason in cluster.get(f"{b.path}/why")["reasons"]]
