"""Headroom is true, and those who wait for it hear of every change (YARN-1198)."""
import os

import pytest

from harness import stays, wait_for
from harness.queues import HALVES, LongPoll, error_of, reload, size

MINE = "/v1/headroom?queue=a&user={}&cpus=1&memory_mib=64"


@pytest.fixture
def cluster(bare_cluster):
    bare_cluster.start_allocator('node_timeout = "3s"\n' + HALVES)
    bare_cluster.add_agent(cpus=8, memory="512M")
    bare_cluster.mine = MINE.format(bare_cluster.request("POST", "/v1/tokens").json["user"])
    return bare_cluster


def watch(cluster, path=None):
    """Waits for longer than the test would, so that only a wake-up can answer it."""
    path = path or cluster.mine
    return LongPoll(cluster, f"{path}&after={cluster.get(path)['version']}&wait=300")


def figures(answer):
    return size(answer["headroom"]), answer["share"], answer["fits"]


def test_a_watcher_hears_of_a_node_that_joins_or_leaves(cluster):
    assert figures(cluster.get(cluster.mine)) == ((8, 512), 1, 8)
    watchers = [watch(cluster) for _ in range(20)]
    agent = cluster.add_agent("n2", cpus=4, memory="1G")
    assert {figures(watcher.answer()) for watcher in watchers} == {((12, 1536), 1, 12)}

    watcher = watch(cluster)
    agent.stop()
    assert size(watcher.answer()["headroom"]) == (8, 512)
    wait_for(lambda: cluster.node("n2")["state"] == "lost", "the node to be lost")
    assert figures(cluster.get(cluster.mine)) == ((8, 512), 1, 8)


def test_a_watcher_hears_of_every_job_of_its_user(cluster):
    jobs = []
    for expected in [((6, 384), 0.75, 6), ((4, 256), 0.5, 4)]:
        watcher = watch(cluster)
        jobs.append(cluster.owner(queue="a", cpus=2, memory_mib=128))
        assert figures(watcher.answer()) == expected
    for job, expected in zip(jobs, [((6, 384), 0.75, 6), ((8, 512), 1, 8)]):
        watcher = watch(cluster)
        job.finish()
        assert figures(watcher.answer()) == expected


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can run the jobs of two users")
def test_a_watcher_hears_of_another_user_who_asks(cluster):
    if cluster.user:
        pytest.skip("without cgroups the agent is unprivileged, and runs only its own user's jobs")
    watcher = watch(cluster)
    cluster.owner(queue="a", user="nobody", cpus=2, memory_mib=128)
    assert figures(watcher.answer()) == ((6, 384), 0.75, 6)

    watcher = watch(cluster)
    cluster.workload("guaranteed", queue="a", user="nobody", cpus=1, memory_mib=64, count=20)
    answer = watcher.answer()  # Never a value from the middle of the pass.
    assert figures(answer) == ((0, 0), 0, 0) and size(answer["reclaimable"]) == (4, 256)


def test_a_watcher_hears_of_a_reload_and_of_nothing_else(cluster):
    watcher = watch(cluster)
    assert reload(cluster, HALVES).status == 200
    stays(lambda: not watcher.answered(), "reports and an equal configuration wake nobody", 1.5)
    assert reload(cluster, 'queue "a" { guarantee = "25%" maximum = "25%" }').status == 200
    assert figures(watcher.answer()) == ((2, 128), 0.25, 2)

    watcher = watch(cluster)
    assert reload(cluster, 'queue "b" {}').status == 200
    assert watcher.answer(400)["error"]["code"] == "unknown_queue"


def test_after_alone_waits_and_a_stale_version_does_not(cluster):
    before = cluster.get(cluster.mine)
    assert cluster.get(f"{cluster.mine}&after={before['version']}&wait=0.1")["version"] == before["version"]
    watcher = LongPoll(cluster, f"{cluster.mine}&after={before['version']}")
    cluster.owner(queue="b", cpus=1, memory_mib=64)
    assert watcher.answer()["fits"] == 7
    assert cluster.get(f"{cluster.mine}&after={before['version']}&wait=300")["fits"] == 7


def test_labels_and_countable_resources_narrow_it(cluster):
    cluster.add_agent("n2", "--label", "fast", "--resource", "gpu=3", cpus=4, memory="1G")
    answer = cluster.get(f"{cluster.mine}&require=fast")
    assert size(answer["headroom"]) == size(answer["largest"]) == (4, 1024) and answer["fits"] == 4
    assert cluster.get(f"{cluster.mine}&gpu=2")["fits"] == 1
    assert cluster.get(f"{cluster.mine}&require=fast,other")["fits"] == 0
    anonymous = cluster.request("GET", "/v1/headroom?queue=a", token=None).json
    assert anonymous["user"] is None and "fits" not in anonymous and anonymous["headroom"]["gpu"] == 3
    for query in ["cpus=0", "cpus=nan", "cpus=1e3", "gpu=0.5", "memory=1G", "tpu=1", "require=a,,b",
                  "user=" + "x" * 64]:
        assert error_of(cluster.request("GET", f"/v1/headroom?queue=a&{query}")) == (400, "invalid_query")
    assert error_of(cluster.request("GET", "/v1/headroom")) == (400, "unknown_queue")
