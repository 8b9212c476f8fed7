"""An allocator past its capacity, and tests/bench/fleet at a small size."""
import contextlib
import json
import os
import subprocess
import sys
import threading

import pytest

from harness import stays, wait_for
from harness.fleet import Fleet, sleeper, submit_many
from harness.network import obstacle
from harness.processes import BUILD, SOURCE

NODES = 200


@contextlib.contextmanager
def starved(daemon):
    """It runs for 50 ms at a time. The gaps are too short to look like a suspended host."""
    done = threading.Event()

    def throttle():
        while not done.wait(0.05):
            daemon.pause()
            done.wait(1.5)
            daemon.resume()

    thread = threading.Thread(target=throttle)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def test_past_its_capacity_it_refuses_jobs_and_loses_no_healthy_node(bare_cluster):
    cluster = bare_cluster
    cluster.start_allocator('node_timeout = "2s"')
    with contextlib.closing(Fleet(cluster, NODES)) as fleet:
        fleet.wait_until_joined()
        submit_many(cluster, sleeper(1000, cpus=32), NODES)
        # By then their reports are spread out, and the allocator has run for long enough to lose a node.
        wait_for(lambda: fleet.tally()["reports"] > 5 * NODES, "some rounds of reports")
        wait_for(lambda: cluster.status()["guaranteed"]["containers"] == NODES, "a job on every node")
        loop = cluster.status()["loop"]
        assert 0 < loop["pass_ms"] <= loop["longest_pass_ms"] and not loop["overloaded"]

        answers = []
        with starved(cluster.allocator):
            wait_for(lambda: answers.append(cluster.request("POST", "/v1/jobs", sleeper(0)))
                     or answers[-1].status != 201, "a refusal")
        *accepted, refusal = answers
        assert (refusal.status, refusal.json["error"]["code"]) == (503, "overloaded")
        assert refusal.headers["Retry-After"] == "1"
        assert cluster.status()["loop"]["lag_ms"] > 1000

        wait_for(lambda: not cluster.status()["loop"]["overloaded"], "the allocator to catch up")
        assert cluster.submit(["sleep", 0]).wait()["state"] == "succeeded"
        wait_for(lambda: fleet.tally()["ends"] == len(accepted) + 1, "the accepted jobs to run")
        stays(lambda: fleet.tally()["welcomes"] == NODES, "every agent keeps its first session", 0.5)
        assert not cluster.events("node_lost") and fleet.tally()["stops"] == 0
    wait_for(lambda: cluster.status()["node_counts"]["lost"] == NODES, "nodes that did go to be lost")


def test_a_burst_that_outlasts_a_turn_of_the_loop_runs_once(bare_cluster):
    """Accepting these takes several turns, and so does sending the launches of one pass."""
    cluster = bare_cluster
    cluster.start_allocator()
    body = sleeper(0, count=10, env={f"NAME{number}": "value" for number in range(1000)})
    with contextlib.closing(Fleet(cluster, 30)) as fleet:
        fleet.wait_until_joined()
        submit_many(cluster, body, 100, at_once=100)
        wait_for(lambda: len(cluster.listing("jobs", "&state=succeeded")) == 100, "every job to succeed")
        tally = fleet.tally()
    assert (tally["starts"], tally["stops"], tally["welcomes"]) == (1000, 0, 30)


def test_the_fleet_benchmark_measures_every_row(tmp_path):
    if obstacle():
        pytest.skip(obstacle())
    command = [sys.executable, SOURCE / "tests/bench/fleet.py", "--nodes", "30", "--jobs", "200",
               "--seconds", "1.2", "--json", tmp_path / "rows"]
    environment = {**os.environ, "SUBLET_BUILD": str(BUILD), "PYTHONPATH": str(SOURCE / "tests/e2e")}
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert not result.stderr and "restart until every node is reconciled" in result.stdout
    rows = {row["name"]: row for row in json.loads((tmp_path / "rows").read_text())["rows"]}
    # Speed is not judged here.
    assert result.returncode == (not all(row["met"] for row in rows.values()))
    assert rows["containers"]["value"] == 600
    for name in "cpu", "memory", "status_p99", "restart", "nodes_time", "waiting_time", "finished_time":
        assert rows[name]["value"] > 0, name
