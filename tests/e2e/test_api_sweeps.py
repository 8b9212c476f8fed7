"""Arrays, items, scripts, output files and dependencies, through the API."""
import contextlib
import http.client
import json
import os
import tempfile
from pathlib import Path

import pytest

from harness import PATIENCE_S, wait_for
from harness.jobs import Job


def restart(cluster):
    cluster.allocator.kill()
    cluster.start_allocator()


def indexes(cluster, job, query=""):
    found, after = [], ""
    while after is not None:
        page = cluster.get(f"{job.path}/containers?after={after}{query}")
        found += [container["index"] for container in page["containers"]]
        after = page["next"]
    return found


def test_every_field_comes_back_after_a_restart(cluster):
    first, second = cluster.submit(["true"]), cluster.submit(["true"])
    public = {"array": "1-9:2,20", "max_parallel": 2, "after": [first.id], "after_any": [first.id, second.id],
              "after_failure": [second.id], "held": True, "retries": 3, "retry_delay_s": 0.5,
              "time_limit_s": 90, "warn_signal": "USR1", "grace_s": 0, "nodes": ["a", "b"], "exclude": ["c"],
              "exclusive_cores": True}
    private = {"script": "#!/bin/sh\n", "output": "%A/%a", "error": "e%j", "slurm_variables": True}
    job = cluster.submit(["argument"], **public, **private)
    restart(cluster)
    assert (public | private | {"count": 6}).items() <= job.get().items()
    anonymous = cluster.request("GET", job.path, token=None).json
    assert public.items() <= anonymous.items() and not private.keys() & anonymous.keys()
    assert indexes(cluster, job, "&limit=2") == [1, 3, 5, 7, 9, 20]
    assert cluster.request("GET", f"{job.path}/containers/2").status == 404


BAD_FIELDS = [
    ({"array": "5-1"}, 400, "array"),
    ({"array": "1-5", "count": 2}, 400, "only one of count, array and items"),
    ({"array": "1-5%2", "max_parallel": 3}, 400, "max_parallel"),
    ({"items": []}, 400, "items is empty"),
    ({"items": ["a", 1]}, 400, "items[1] must be a string"),
    ({"items": ["x" * 70000]}, 413, "items[0] is above the limit"),
    ({"items": ["a"], "master": True}, 400, "master"),
    ({"after": ["999"]}, 400, "there is no job 999"),
    ({"after": "1"}, 400, "after"),
    ({"after_any": ["x"]}, 400, "ids of jobs"),
    ({"retries": 1001}, 400, "retries"),
    ({"time_limit_s": -1}, 400, "time_limit_s"),
    ({"warn_signal": "KILL"}, 400, "warn_signal"),
    ({"nodes": ["a,b"]}, 400, "nodes"),
    ({"script": ""}, 400, "script is empty"),
    ({"script": "#!/bin/sh\r\ntrue\r\n"}, 400, "CRLF"),
    ({"script": "#" * (2**20 + 1)}, 413, "script"),
    ({"output": "out-%q"}, 400, "'%q' stands for nothing"),
    ({"output": "100%"}, 400, "'%' stands for nothing"),
    ({"error": "%N" * 100}, 400, "can grow past"),
    ({"stdin": True, "count": 2}, 400, "one container"),
]


def test_a_bad_field_is_refused_by_name(cluster):
    for fields, status, cause in BAD_FIELDS:
        answer = cluster.request("POST", "/v1/jobs", {"command": ["true"], **fields})
        assert answer.status == status and cause in answer.json["error"]["message"], answer.body
    assert cluster.listing("jobs") == []


def test_a_sweep_gets_its_items_as_typed_and_retries_only_failures(cluster):
    items = ["plain", "", " $(touch gotcha) 'q\" ", "bad one", "é\nnext", "x" * 5000, "bad two"]
    script = 'printf %s "$SUBLET_ITEM"; case $SUBLET_ITEM in bad*) test -e mended;; esac\n'
    cluster.folder.chmod(0o777)
    job = cluster.submit([], script=script, items=items, output="out/%x-%2a", name="a/b")
    restart(cluster)
    cluster.add_agent()
    done = job.wait()
    assert (done["state"], done["counts"]["failed"], done["counts"]["succeeded"]) == ("failed", 2, 5)
    assert [container["item"] for container in done["containers"]] == items
    assert cluster.request("GET", job.path, token=None).json["containers"][0]["item"] is None
    assert [(cluster.folder / f"out/a_b-{i:02}").read_text() for i in range(len(items))] == items
    assert indexes(cluster, job, "&state=failed&limit=1") == [3, 6]

    (cluster.folder / "mended").touch()
    assert cluster.request("POST", f"{job.path}/retry").json["retried"] == 2
    done = job.wait()
    assert done["state"] == "succeeded"
    assert [container["attempt"] for container in done["containers"]] == [1, 1, 1, 2, 1, 1, 2]
    assert (cluster.folder / "out/a_b-03").read_text() == "bad one" * 2
    assert cluster.request("POST", f"{job.path}/retry").json["error"]["code"] == "not_retryable"


def test_an_array_has_slurms_variables_and_files_of_its_own(cluster):
    cluster.folder.chmod(0o777)
    cluster.add_agent()
    job = cluster.submit(["sh", "-c", "env; echo TO=stderr >&2"], array="4-8:4", slurm_variables=True,
                         name="fit", output="%j.%N", env={"SLURM_JOB_ID": "inherited"})
    assert job.wait()["state"] == "succeeded"
    for index in 4, 8:
        lines = (cluster.folder / f"{job.id}_{index}.n1").read_text().splitlines()
        assert {f"SLURM_JOB_ID={job.id}", f"SLURM_ARRAY_TASK_ID={index}", "SLURM_ARRAY_TASK_STEP=4",
                "SLURM_ARRAY_TASK_MAX=8", "SLURM_JOB_NAME=fit", "SLURM_CPUS_PER_TASK=1",
                "SLURM_MEM_PER_NODE=32", "SLURMD_NODENAME=n1", "TO=stderr"} <= set(lines)


def test_a_dependency_on_a_finished_job_is_judged_at_once(cluster):
    cluster.add_agent()
    failed = cluster.submit(["false"])
    failed.wait()
    doomed = cluster.submit(["true"], after=[failed.id]).get()
    assert (doomed["state"], doomed["reason"]) == ("cancelled", "dependency_failed")
    assert doomed["message"] == f"it was to start after job {failed.id} succeeded, and that job did not"
    assert doomed["containers"][0]["reason"] == "dependency_failed"
    rescue = cluster.submit(["true"], after_failure=[failed.id])
    assert rescue.wait()["state"] == "succeeded"
    needless = cluster.submit(["true"], after_any=[failed.id], after_failure=[rescue.id]).get()
    assert needless["message"] == f"it was to start after job {rescue.id} failed, and that job succeeded"


def test_an_array_of_a_million_is_one_record_and_survives_a_restart(cluster):
    job = cluster.submit(["true"], array="1-2000000:2%1", held=True)
    restart(cluster)
    assert job.get()["counts"]["pending"] == cluster.status()["pending"]["containers"] == 1_000_000
    last = cluster.get(f"{job.path}?after=1999995")
    assert ([each["index"] for each in last["containers"]], last["next"]) == ([1999997, 1999999], None)
    assert sum(path.stat().st_size for path in cluster.state.glob("sublet.db*")) < 2**20

    cluster.add_agent()
    cluster.request("POST", f"{job.path}/release")
    wait_for(lambda: cluster.get(f"{job.path}?limit=1")["counts"]["succeeded"] >= 3, "elements to run")
    job.cancel()
    assert sum(job.wait()["counts"].values()) == 1_000_000


@pytest.fixture
def cluster_in_memory(bare_cluster):
    """Spares a test thousands of waits for the disk. A kill loses the same in either place."""
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        os.chmod(folder, 0o777)
        bare_cluster.state = Path(folder) / "allocator"
        bare_cluster.start_allocator()
        yield bare_cluster
        for daemon in bare_cluster.daemons():
            daemon.stop()


def test_a_chain_of_ten_thousand_survives_a_restart_and_fails_as_one(cluster_in_memory):
    cluster = cluster_in_memory
    chain = [cluster.submit(["true"]).id, cluster.submit(["true"], after=["1"]).id,
             cluster.submit(["false"], after=["2"]).id]
    headers = {"Authorization": f"Bearer {cluster.token}"}
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", cluster.http_port, PATIENCE_S)) as link:
        while len(chain) < 10_000:
            link.request("POST", "/v1/jobs", json.dumps({"command": ["true"], "after": chain[-1:]}), headers)
            chain.append(json.load(link.getresponse())["id"])
    restart(cluster)
    last = Job(cluster, chain[-1])
    assert last.get()["waiting"]["code"] == "dependency"
    cluster.add_agent()
    assert last.wait()["reason"] == "dependency_failed"
    assert [Job(cluster, id).get()["state"] for id in chain[:4]] == ["succeeded", "succeeded", "failed",
                                                                     "cancelled"]
    assert cluster.listing("jobs", "&state=pending,running") == []
