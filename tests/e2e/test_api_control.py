"""Holding, changing, signalling, feeding and cancelling jobs, and the report, through the API."""
import base64
import hashlib
import os
import time

import pytest

from harness import wait_for

QUEUES = """
queue "a" { guarantee = "50%"  administer = {"bin"} }
queue "b" { guarantee = "50%" }
queue "closed" { submit = {"sys"} }
"""


def token_of(cluster, user):
    return cluster.request("POST", "/v1/tokens", {"user": user}).json["token"]


def code_of(answer):
    return answer.json["error"]["code"]


def feed(cluster, job, offset, data=b"", eof=False, wait=60):
    body = {"offset": offset, "data": base64.b64encode(data).decode(), "eof": eof}
    answer = cluster.request("POST", f"{job.path}/input?wait={wait}", body)
    assert answer.status == 200, answer.body
    return answer.json


def printed(cluster, job):
    return base64.b64decode(cluster.get(f"{job.path}/output?wait=60")["stdout"]).decode()


def test_a_hold_and_an_update_survive_a_restart(bare_cluster):
    cluster = bare_cluster
    cluster.start_allocator(QUEUES)
    job = cluster.submit(["sleep", "600"], queue="a")
    assert cluster.request("POST", f"{job.path}/hold").json["held"]
    cluster.request("PATCH", job.path, {"priority": 5, "queue": "b", "time_limit_s": 600})
    cluster.allocator.kill()
    cluster.start_allocator()
    cluster.add_agent()
    now = job.get()
    assert (now["priority"], now["queue"], now["time_limit_s"]) == (5, "b", 600)
    assert now["waiting"]["code"] == "held"
    assert cluster.request("PATCH", job.path, {"time_limit_s": None}).json["time_limit_s"] is None
    assert code_of(cluster.request("PATCH", job.path, {})) == "invalid_field"
    assert code_of(cluster.request("PATCH", job.path, {"queue": "nowhere"})) == "unknown_queue"

    assert not cluster.request("POST", f"{job.path}/release").json["held"]
    job.wait_container(state="running")
    cluster.request("PATCH", job.path, {"time_limit_s": 0.01})
    assert job.wait()["containers"][0]["reason"] == "time_limit"
    assert code_of(cluster.request("POST", f"{job.path}/hold")) == "job_ended"


def test_who_may_do_what(bare_cluster):
    cluster = bare_cluster
    cluster.start_allocator(QUEUES)
    job = cluster.submit(["cat"], queue="a", user="daemon", stdin=True)
    tokens = {user: token_of(cluster, user) for user in ("daemon", "bin", "sys")}
    for method, route, body, allowed in [
            ("POST", "/hold", None, {"daemon", "bin"}), ("POST", "/release", None, {"daemon", "bin"}),
            ("PATCH", "", {"priority": 1}, {"daemon", "bin"}), ("PATCH", "", {"queue": "closed"}, set()),
            ("POST", "/retry", None, {"daemon"}), ("POST", "/signal", {"signal": 10}, {"daemon"}),
            ("POST", "/input", {"offset": 0, "data": "aGkK"}, {"daemon"})]:
        assert cluster.request(method, job.path + route, body, token=None).status == 401
        passed = {user for user, token in tokens.items()
                  if cluster.request(method, job.path + route, body, token=token).status != 403}
        assert passed == allowed, route

    other = cluster.submit(["true"], queue="b", user="daemon")
    answer = cluster.request("DELETE", "/v1/jobs?user=daemon", token=tokens["bin"]).json
    assert answer == {"cancelled": [job.id], "forbidden": 1, "next": None}
    assert other.get()["state"] == "pending"


def test_filters_find_and_cancel_by_name(cluster):
    ids = {name: cluster.submit(["true"], name=name).id for name in ("run[1]", "run1", "runner", "other")}

    def named(pattern):
        return [job["name"] for job in cluster.listing("jobs", f"&name={pattern}")]

    assert (named("run[1]"), named("run%3F"), named("run")) == (["run[1]"], ["run1"], [])
    for query in "", "?name=", "?user=&state=pending":
        assert code_of(cluster.request("DELETE", f"/v1/jobs{query}")) == "invalid_query"
    assert cluster.request("DELETE", "/v1/jobs?state=failed").json["cancelled"] == []
    assert cluster.request("DELETE", "/v1/jobs?name=run*").json["cancelled"] == list(ids.values())[:3]
    assert [job["name"] for job in cluster.listing("jobs", "&state=pending")] == ["other"]


def test_a_signal_reaches_one_container_or_all(cluster):
    job = cluster.submit(["sleep", "600"], count=3)
    assert code_of(cluster.request("POST", f"{job.path}/signal", {"signal": "USR1"})) == "not_running"
    assert code_of(cluster.request("POST", f"{job.path}/signal", {"signal": "LOUD"})) == "invalid_field"
    cluster.add_agent()
    wait_for(lambda: all(container["pid"] for container in job.get()["containers"]), "all to start")
    one = cluster.request("POST", f"{job.path}/signal", {"signal": "sigusr1", "index": 1})
    assert one.json["signalled"] == 1
    job.wait_container(1, state="failed")
    assert cluster.request("POST", f"{job.path}/signal", {"signal": 12}).json["signalled"] == 2
    assert [container["exit_code"] for container in job.wait()["containers"]] == [140, 138, 140]


def test_input_waits_for_the_reader_and_is_passed_on_once(cluster):
    job = cluster.submit(["sh", "-c", "until test -e go; do sleep 0.05; done; sha256sum; false"], stdin=True,
                         retries=2)
    data, taken = os.urandom(1 << 20), 0
    assert feed(cluster, job, 0, data[:10], wait=0) == {"taken": 0, "closed": False}
    assert job.get()["requeue"]
    cluster.add_agent()
    taken = feed(cluster, job, 0, data[:10])["taken"]
    while (now := feed(cluster, job, taken, data[taken:taken + 65536], wait=0.2)["taken"]) > taken:
        taken = now
    assert 10 < taken < len(data)

    cluster.allocator.kill()
    cluster.start_allocator()
    assert not job.get()["requeue"]
    (cluster.folder / "go").touch()
    taken = 0
    while taken < len(data):
        taken = feed(cluster, job, taken, data[taken:taken + 65536])["taken"]
    assert feed(cluster, job, taken, eof=True)["closed"]
    assert job.wait()["containers"][0]["attempt"] == 1
    assert printed(cluster, job).split()[0] == hashlib.sha256(data).hexdigest()
    assert code_of(cluster.request("POST", f"{job.path}/retry")) == "not_retryable"


def test_an_empty_input_lets_the_job_run_again(cluster):
    cluster.add_agent()
    job = cluster.submit(["sh", "-c", "cat; test $SUBLET_ATTEMPT = 2"], stdin=True, retries=1,
                         retry_delay_s=0)
    assert feed(cluster, job, 0, eof=True)["closed"]
    assert job.wait()["state"] == "succeeded"
    plain = cluster.submit(["true"])
    assert code_of(cluster.request("POST", f"{plain.path}/input", {"offset": 0})) == "no_input"


def test_the_report_sums_attempts_and_suggests_a_smaller_request(cluster):
    cluster.add_agent(memory="2G")
    greedy = cluster.submit(["sleep", "0.5"], "guaranteed", name="greedy", cpus=4, memory_mib=512, count=2)
    broken = cluster.submit(["false"], "guaranteed", cpus=4, memory_mib=512)
    done, _ = greedy.wait(), broken.wait()
    containers = done["containers"]
    assert done["cpu_seconds"] == pytest.approx(sum(each["cpu_seconds"] for each in containers), abs=0.002)
    assert done["peak_memory_mib"] == max(each["peak_memory_mib"] for each in containers)

    report = cluster.request("GET", "/v1/report?by=name", token=None).json
    rows = {row["key"]: row for row in report["rows"]}
    row, seconds = rows["greedy"], sum(each["finished_at"] - each["started_at"] for each in containers)
    assert (row["jobs"], row["attempts"], row["borrowed_cpu_seconds"], row["lost_attempts"]) == (1, 2, 0, 0)
    assert row["asked_cpu_seconds"] == pytest.approx(4 * seconds, abs=0.01)
    assert row["used_cpu_seconds"] == done["cpu_seconds"]
    assert row["suggestion"]["asked"] == {"cpus": 4, "memory_mib": 512}
    assert row["suggestion"]["resources"]["cpus"] <= 0.5
    assert rows[None]["suggestion"] is None
    assert (report["total"]["jobs"], report["total"]["attempts"], report["complete"]) == (2, 3, True)

    [queue] = cluster.get("/v1/report?by=queue")["rows"]
    assert (queue["key"], queue["jobs"]) == ("default", 2)
    assert cluster.get("/v1/report?name=gr*")["total"]["attempts"] == 2
    assert cluster.get(f"/v1/report?to={done['submitted_at'] - 1:.3f}")["rows"] == []
    for query in "by=colour", "by=user,name", "from=yesterday", f"from={time.time() + 999:.0f}":
        assert code_of(cluster.request("GET", f"/v1/report?{query}")) == "invalid_query"
