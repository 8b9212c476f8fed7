"""Networks that are cut between real daemons. tests/long/partitions runs these with longer cuts."""
import os
import time

import pytest

from harness import alive, stays, wait_for

TIMEOUT_S = int(os.environ.get("SUBLET_NODE_TIMEOUT_S", "5"))
NODES = "n1", "n2", "n3"
BOTH_WAYS, MUTE, DEAF = {}, {"receiving": False}, {"sending": False}
LINK_SILENCE_S = 10
RETURN_S = 8  # Silence beyond the cut: from the last report before it, and until the next dial after it.
only_when_long = pytest.mark.skipif(TIMEOUT_S <= LINK_SILENCE_S, reason="slow: run tests/long/partitions")
directions = pytest.mark.parametrize("direction", [
    pytest.param(BOTH_WAYS, id="both ways"),
    pytest.param(MUTE, id="mute", marks=only_when_long),
    pytest.param(DEAF, id="deaf", marks=only_when_long)])


@pytest.fixture
def cluster(spread_cluster):
    spread_cluster.start_allocator(f'node_timeout = "{TIMEOUT_S}s"')
    for name in NODES:
        spread_cluster.add_agent(name, "--label", name)
    return spread_cluster


def states(cluster):
    return {node["name"]: node["state"] for node in cluster.listing("nodes")}


def undisturbed(*jobs):
    return all(len(job.started()) == 1 and alive(job.process().pid)
               and (job.container()["state"], job.container()["pid"]) == ("running", job.process().pid)
               for job in jobs)


def wait_until_every_node_works(cluster):
    for probe in [cluster.submit(["true"], "guaranteed", require=[name]) for name in NODES]:
        assert probe.wait()["state"] == "succeeded"


@directions
def test_a_short_cut_changes_nothing(cluster, network, direction):
    staying, leaving = (cluster.owner(require=["n1"]) for _ in range(2))
    began = time.monotonic()
    with network.host("n1").cut_off(**direction):
        leaving.process().tell("exit 7")
        stays(lambda: undisturbed(staying), "the job runs on", max(1, TIMEOUT_S - RETURN_S))
        assert direction is DEAF or leaving.container()["state"] == "running", "the cut let news through"
    stays(lambda: undisturbed(staying), "the job runs on", began + TIMEOUT_S + 1 - time.monotonic())
    assert leaving.wait()["containers"][0]["exit_code"] == 7 and len(leaving.started()) == 1
    wait_until_every_node_works(cluster)
    assert not cluster.events("node_lost")
    staying.finish()


@directions
def test_a_long_cut_requeues_and_the_old_attempts_die_on_return(cluster, network, direction):
    moving = cluster.owner()
    name = moving.container()["node"]
    once_only, ending = cluster.owner(require=[name], requeue=False), cluster.owner(require=[name])
    old = [job.process() for job in (moving, once_only)]
    began = time.monotonic()
    with network.host(name).cut_off(**direction):
        wait_for(lambda: states(cluster)[name] == "lost", "the node to be lost", 2 * TIMEOUT_S + 30)
        assert time.monotonic() - began > TIMEOUT_S - 2
        moving.running_as("guaranteed", attempt=2)
        assert moving.container()["node"] != name
        assert once_only.wait()["state"] == "failed"
        ending.process().tell("exit 7")
        for process in old:
            process.ask("ping")

    wait_for(lambda: not any(alive(process.pid) for process in old), "the old attempts to be killed")
    wait_until_every_node_works(cluster)
    ending.running_as("guaranteed", attempt=2)
    for job in moving, ending:
        job.finish()
    assert [len(job.started()) for job in (moving, once_only, ending)] == [2, 1, 2]


@directions
def test_cutting_off_the_head_node_requeues_nothing(cluster, direction):
    staying = [cluster.owner(require=[name]) for name in NODES]
    leaving = cluster.owner()
    with cluster.head.cut_off(**direction):
        wait_for(lambda: set(states(cluster).values()) == {"lost"}, "all to be lost", 2 * TIMEOUT_S + 30)
        leaving.process().tell("exit 7")
        waiting = cluster.submit(["true"], "guaranteed")
        stays(lambda: undisturbed(*staying), "the jobs run on", TIMEOUT_S + 1)

    wait_until_every_node_works(cluster)
    assert undisturbed(*staying)
    assert leaving.wait()["containers"][0]["exit_code"] == 7 and len(leaving.started()) == 1
    assert waiting.wait()["state"] == "succeeded"
