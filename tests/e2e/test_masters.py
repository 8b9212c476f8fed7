"""A master's token, what it can do with it, and the manual's example."""
import base64
import shutil
from pathlib import Path

import pytest

from harness import alive, wait_for
from harness.processes import SOURCE
from harness.queues import HALVES, LongPoll, error_of, reload, size, token_of


def environment_of(process):
    text = Path(f"/proc/{process.pid}/environ").read_text()
    return dict(variable.split("=", 1) for variable in text.split("\0") if variable)


def start_master(cluster, **fields):
    """The test acts for it, with the token from its environment."""
    job = cluster.owner(master=True, **fields)
    job.token = environment_of(job.process())["SUBLET_TOKEN"]
    job.send = lambda method, path, body=None, **options: cluster.request(
        method, job.path + path, body, token=job.token, **options)
    return job


@pytest.fixture
def cluster(bare_cluster):
    bare_cluster.start_allocator(HALVES)
    bare_cluster.add_agent(cpus=16, memory="1G")
    return bare_cluster


def test_only_the_master_is_given_the_token(cluster):
    job = start_master(cluster, queue="a", count=2, env={"SUBLET_URL": "own", "KEPT": "1", "REPLACED": "1"})
    given = environment_of(job.process())
    assert given["SUBLET_URL"] == cluster.url and job.get()["master"] is True
    passed_on = {"SUBLET_TOKEN": job.token, "REPLACED": "2"}
    assert job.send("POST", "/containers", {"env": passed_on}).status == 201
    first, second = (environment_of(job.process(index)) for index in (1, 2))
    assert "SUBLET_TOKEN" not in first and "SUBLET_TOKEN" not in second
    assert (second["KEPT"], first["REPLACED"], second["REPLACED"]) == ("1", "1", "2")
    for path in job.path, "/v1/jobs", "/v1/events", "/v1/tokens":
        assert job.token.encode() not in cluster.request("GET", path).body
    assert not any(job.token.encode() in path.read_bytes() for path in cluster.state.glob("sublet.db*"))

    assert reload(cluster, 'advertise_url = "https://head.example/"\n' + HALVES).status == 200
    later = start_master(cluster, queue="b", env={"SUBLET_TOKEN": "own"})
    assert environment_of(later.process())["SUBLET_URL"] == "https://head.example"
    assert later.send("GET", "/output").status == 200


def test_the_token_is_for_one_job_while_it_lasts(cluster):
    job, other = start_master(cluster, queue="a"), start_master(cluster, queue="b")
    assert "command" in job.send("GET", "").json and job.send("GET", "/output").status == 200
    assert "command" not in cluster.request("GET", other.path, token=job.token).json
    for method, path in [("POST", "/v1/jobs"), ("GET", "/v1/tokens"), ("POST", "/v1/tokens"),
                         ("DELETE", "/v1/tokens/1"), ("POST", "/v1/reload"), ("DELETE", job.path),
                         ("DELETE", other.path), ("GET", f"{other.path}/output"),
                         ("POST", f"{other.path}/containers"), ("DELETE", f"{other.path}/containers/0"),
                         ("DELETE", f"{other.path}/containers?state=pending")]:
        assert error_of(cluster.request(method, path, token=job.token)) == (403, "forbidden"), path
    stranger = token_of(cluster, "daemon")
    assert cluster.request("POST", f"{job.path}/containers", {}, token=stranger).status == 403
    for wrong in job.token.replace(f"job{job.id}_", f"job{other.id}_"), job.token[:-1], job.token + "0":
        assert error_of(cluster.request("GET", "/v1/status", token=wrong)) == (401, "bad_token")

    cluster.allocator.kill()
    cluster.start_allocator()
    assert job.send("POST", "/containers", {}).json == {"first_index": 1, "count": 1}
    worker = job.process(1)
    job.process().tell("exit 0")
    assert job.wait()["state"] == "succeeded" and not alive(worker.pid)
    assert error_of(job.send("GET", "")) == (401, "bad_token")
    assert error_of(cluster.request("POST", f"{job.path}/containers", {})) == (409, "job_ended")


def test_a_master_adds_and_releases_containers(cluster):
    job = start_master(cluster, queue="a")
    body, key = {"count": 5, "resources": {"memory_mib": 400}}, {"Idempotency-Key": "first"}
    assert job.send("POST", "/containers", body, headers=key).json == {"first_index": 1, "count": 5}
    workers = [job.running_as("guaranteed", index) for index in (1, 2)]
    assert size(cluster.get("/v1/queues/a")["allocated"]) == (0.15, 832)
    cluster.allocator.kill()
    cluster.start_allocator()
    again = job.send("POST", "/containers", body, headers=key)
    assert (again.status, again.json["first_index"], again.headers["Idempotent-Replayed"]) == (201, 1, "true")
    assert error_of(job.send("POST", "/containers", {}, headers=key)) == (409, "idempotency_conflict")

    assert job.send("DELETE", "/containers/4").json["state"] == "cancelled"
    assert job.send("DELETE", "/containers?state=pending").json == {"released": 2}
    assert job.send("DELETE", "/containers/1").status == 200
    job.wait_container(1, state="cancelled")
    assert [alive(worker.pid) for worker in workers] == [False, True]

    assert job.send("POST", "/containers", {"command": ["pwd"], "cwd": "/"}).json["first_index"] == 6
    job.wait_container(6, state="succeeded")
    assert base64.b64decode(job.send("GET", "/output?index=6").json["stdout"]) == b"/\n"
    assert job.get()["count"] == 7


def test_bad_requests_for_containers_change_nothing(cluster):
    job, plain = start_master(cluster, queue="a"), cluster.owner(queue="a")
    for body in {"count": 0}, {"class": "guaranteed"}, {"command": []}, {"env": []}, {"cwd": "src"}:
        assert error_of(job.send("POST", "/containers", body)) == (400, "invalid_field")
    assert error_of(job.send("POST", "/containers", {"resources": {"cpus": 99}})) == (422, "no_node_fits")
    assert error_of(job.send("DELETE", "/containers")) == (400, "invalid_query")
    assert error_of(job.send("DELETE", "/containers/0")) == (400, "invalid_field")
    assert error_of(job.send("DELETE", "/containers/1")) == (404, "not_found")
    assert error_of(cluster.request("POST", f"{plain.path}/containers", {})) == (409, "no_master")
    assert (job.get()["count"], job.get()["state"]) == (1, "running")


def test_masters_of_one_user_share_a_headroom_and_hear_of_demotions(cluster):
    first, second = start_master(cluster, queue="a"), start_master(cluster, queue="a")

    def headroom(job):
        answer = cluster.request("GET", "/v1/headroom", token=job.token).json
        return answer["queue"], size(answer["headroom"]), answer["share"], answer["version"]

    watcher = LongPoll(cluster, f"/v1/headroom?after={headroom(second)[-1]}&wait=300", second.token)
    first.send("POST", "/containers", {"count": 2, "resources": {"cpus": 4, "memory_mib": 448}})
    assert size(watcher.answer()["headroom"]) == (7.9, 64)
    assert headroom(first) == headroom(second) and headroom(first)[:2] == ("a", (7.9, 64))

    for index in 1, 2:
        first.running_as("guaranteed", index)
    last_event = first.events()[-1]["id"]
    news = LongPoll(cluster, f"/v1/events?job={first.id}&after={last_event}&wait=300", first.token)
    cluster.owner(queue="b", memory_mib=448)
    event = news.answer()["events"][0]
    assert event["kind"] == "demoted" and event["index"] != 0


def test_masters_beyond_the_limit_wait(cluster):
    first = start_master(cluster, queue="a", memory_mib=96)
    second = cluster.workload("guaranteed", master=True, queue="a", memory_mib=96)
    assert cluster.get(f"{second.path}/why")["reasons"][0]["code"] == "master_limit"
    first.finish()
    second.running_as("guaranteed")


def test_the_example_sizes_its_workers_by_headroom(cluster):
    example = shutil.copy(SOURCE / "docs/examples/master.py", cluster.folder)
    board = cluster.switchboard()
    job = cluster.submit(["/usr/bin/python3", example, "--cpus", 1, "--memory-mib", 300, 5,
                          cluster.programs.workload, board.path],
                         master=True, queue="a", cpus=1, memory_mib=64, switchboard=board)
    workers = [job.running_as("guaranteed", index) for index in (1, 2, 3)]
    assert job.get()["count"] == 4
    workers.pop().tell("exit 0")
    workers.append(job.running_as("guaranteed", 4))
    assert job.get()["count"] == 5

    cluster.allocator.kill()
    cluster.start_allocator()
    for worker in workers:
        worker.tell("exit 0")
    job.running_as("guaranteed", 5).tell("exit 0")
    assert job.wait()["counts"]["succeeded"] == 6
    output = wait_for(lambda: (piece := cluster.get(f"{job.path}/output"))["ended"] and piece, "its output")
    lines = base64.b64decode(output["stdout"]).decode().splitlines()
    assert lines[:2] == ["asked for 3, with room for 3", "asked for 1, with room for 1"]
    assert lines[-1] == "5 of 5 tasks succeeded"
