"""The HTTP interface: identities, errors, pages, long polls and output."""
import base64
import contextlib
import http.client
import json
import os
import re
import resource
import socket
import stat

from harness import PATIENCE_S, wait_for

TRUE = {"command": ["true"]}
ANONYMOUS_LONG_POLLS_MAX = 1024


def error_of(answer):
    assert set(answer.json["error"]) == {"code", "message"}
    return answer.status, answer.json["error"]["code"]


def token_for(cluster, user, **fields):
    answer = cluster.request("POST", "/v1/tokens", {"user": user, **fields})
    assert answer.status == 201, answer.body
    return answer.json


def begin(cluster, path, anonymous=False):
    """Sends a GET, and leaves the answer for `finish`."""
    link = http.client.HTTPConnection("127.0.0.1", cluster.http_port, PATIENCE_S)
    link.request("GET", path, headers={} if anonymous else {"Authorization": f"Bearer {cluster.token}"})
    return link


def finish(link):
    with contextlib.closing(link):
        response = link.getresponse()
        return response.status, json.loads(response.read())


def test_reading_is_open_and_writing_is_not(cluster):
    job = cluster.submit(["echo", "secret"], env={"KEY": "secret"})
    for path in ["/healthz", "/status", "/v1/status", "/v1/nodes", "/v1/jobs", "/v1/events",
                 f"/v1/jobs/{job.id}", f"/v1/jobs/{job.id}/containers", f"/v1/jobs/{job.id}/containers/0"]:
        answer = cluster.request("GET", path, token=None)
        assert answer.status == 200 and b"secret" not in answer.body
        assert error_of(cluster.request("GET", path, token="wrong")) == (401, "bad_token")
    for method, path in [("POST", "/v1/jobs"), ("DELETE", f"/v1/jobs/{job.id}"), ("GET", "/v1/tokens"),
                         ("POST", "/v1/tokens"), ("GET", f"/v1/jobs/{job.id}/output")]:
        assert error_of(cluster.request(method, path, token=None)) == (401, "unauthenticated")
    assert cluster.get(f"/v1/jobs/{job.id}")["env"] == {"KEY": "secret"}


def test_the_socket_knows_its_caller(cluster):
    assert stat.S_IMODE(cluster.socket.stat().st_mode) == 0o666
    assert cluster.request("POST", "/v1/jobs", TRUE, unix=True).status == 201
    assert error_of(cluster.request("GET", "/healthz", unix=True, token="wrong")) == (401, "bad_token")


def test_a_user_acts_only_for_themselves(cluster):
    made, others = token_for(cluster, "daemon"), token_for(cluster, "bin")
    theirs = cluster.submit(["echo", "secret"], user="bin")

    def request(method, path, body=None):
        return cluster.request(method, path, body, token=made["token"])

    mine = request("POST", "/v1/jobs", TRUE).json
    assert (mine["user"], mine["command"]) == ("daemon", ["true"])
    assert b"secret" not in request("GET", "/v1/jobs").body
    for call in [("POST", "/v1/jobs", {**TRUE, "user": "bin"}), ("DELETE", f"/v1/jobs/{theirs.id}"),
                 ("GET", f"/v1/jobs/{theirs.id}/output"), ("POST", "/v1/tokens", {"admin": True}),
                 ("POST", "/v1/tokens", {"user": "bin"}), ("DELETE", f"/v1/tokens/{others['id']}")]:
        assert error_of(request(*call)) == (403, "forbidden")
    listed = request("GET", "/v1/tokens").json["tokens"]
    assert listed == [{key: value for key, value in made.items() if key != "token"}]
    assert request("DELETE", f"/v1/jobs/{mine['id']}").json["state"] == "cancelled"
    assert request("DELETE", f"/v1/tokens/{made['id']}").status == 200
    assert error_of(request("GET", "/v1/status")) == (401, "bad_token")


def test_a_failed_launch_does_not_give_the_command_away(cluster):
    cluster.add_agent()
    job = cluster.submit(["/no/secret"])
    container = cluster.get(f"/v1/jobs/{job.id}?wait=60")["containers"][0]
    assert container["reason"] == "launch_failed" and "secret" in container["message"]
    for path in [f"/v1/jobs/{job.id}", f"/v1/jobs/{job.id}/containers/0", "/v1/events"]:
        assert b"secret" not in cluster.request("GET", path, token=None).body


def test_origin_matters_and_content_type_does_not(cluster):
    for origin in ["http://elsewhere.example", "null", f"{cluster.url}0"]:
        answer = cluster.request("POST", "/v1/jobs", TRUE, headers={"Origin": origin})
        assert error_of(answer) == (403, "cross_origin")
    headers = {"Origin": cluster.url, "Content-Type": "application/x-www-form-urlencoded"}
    assert cluster.request("POST", "/v1/jobs", TRUE, headers=headers).status == 201


def test_a_retry_makes_no_second_job(cluster):
    def post(body):
        return cluster.request("POST", "/v1/jobs", body, headers={"Idempotency-Key": "k"})

    first = post(TRUE)
    cluster.allocator.kill()
    cluster.start_allocator()
    again = post(TRUE)
    assert (again.status, again.json["id"]) == (201, first.json["id"])
    assert again.headers["Idempotent-Replayed"] == "true"
    assert error_of(post({"command": ["false"]})) == (409, "idempotency_conflict")
    assert len(cluster.listing("jobs")) == 1


def test_a_client_may_leave_before_its_commit(cluster):
    for _ in range(50):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", cluster.http_port)) as link:
            link.request("POST", "/v1/jobs", json.dumps(TRUE), {"Authorization": f"Bearer {cluster.token}"})
    wait_for(lambda: len(cluster.listing("jobs")) == 50, "every job to be stored")


def test_errors_name_their_cause(cluster):
    cluster.submit(["true"])
    for method, path, body, status, word in [
        ("GET", "/v2/jobs", None, 404, "/v2/jobs"),
        ("GET", "/v1/jobs/9", None, 404, "job 9"),
        ("GET", "/v1/jobs/%ff%0a%f4%90%80%80", None, 404, r"\xff\x0a\xf4"),
        ("GET", "/v1/jobs/1/containers/1", None, 404, "container 1"),
        ("GET", "/v1/nodes/n9", None, 404, "n9"),
        ("GET", "/v1/jobs?limit=0", None, 400, "limit"),
        ("GET", "/v1/jobs?state=done", None, 400, "succeeded"),
        ("GET", "/v1/jobs?status=running", None, 400, "status"),
        ("GET", "/v1/jobs?state=failed&state=running", None, 400, "twice"),
        ("GET", "/v1/events?wait=nan", None, 400, "wait"),
        ("POST", "/v1/jobs", b"", 400, "empty"),
        ("POST", "/v1/jobs", b"[]", 400, "object"),
        ("POST", "/v1/jobs", b'{"command": ["a",]}', 400, "byte 17"),
        ("POST", "/v1/jobs", {**TRUE, "queue": "fast"}, 400, "fast"),
        ("POST", "/v1/jobs", b" " * (5 << 20), 413, "4 MiB"),
        ("POST", "/v1/jobs", {"command": ["x" * 100_000] * 11}, 413, "1 MiB"),
        ("PUT", "/v1/jobs", None, 405, "PUT"),
    ]:
        answer = cluster.request(method, path, body)
        assert answer.status == status and word in answer.json["error"]["message"], (path, answer.body)
    assert cluster.request("PUT", "/v1/jobs").headers["Allow"] == "GET, HEAD, POST, DELETE"
    assert len(cluster.listing("jobs")) == 1


def test_pages(cluster):
    ids = [cluster.submit(["true"], count=2500).id for _ in range(4)]
    cluster.request("DELETE", f"/v1/jobs/{ids[1]}")

    def page(query):
        body = cluster.get(f"/v1/jobs?{query}")
        return [job["id"] for job in body["jobs"]], body["next"]

    assert page("limit=2") == (ids[:2], ids[1])
    assert page(f"limit=2&after={ids[1]}") == (ids[2:], None)
    assert page(f"order=newest&after={ids[2]}") == ([ids[1], ids[0]], None)
    assert page("state=cancelled,failed") == ([ids[1]], None)
    assert page("user=daemon") == ([], None)
    assert cluster.get(f"/v1/jobs/{ids[0]}?limit=99999")["next"] == "999"
    last = cluster.get(f"/v1/jobs/{ids[1]}/containers?after=2497")
    assert {c["index"]: c["state"] for c in last["containers"]} == {2498: "cancelled", 2499: "cancelled"}
    assert last["next"] is None


def test_a_submission_is_answered_with_its_placement(cluster):
    cluster.add_agent("n1", "--resource", "gpu=2")
    wait_for(lambda: cluster.node()["lendable"]["cpus"], "the node's first report")
    body = {"command": ["sleep", "600"], "resources": {"cpus": 0.1, "memory": "33.3M"}, "count": 3}
    job = cluster.request("POST", "/v1/jobs", body).json
    assert [container["attempt"] for container in job["containers"]] == [1, 1, 1]
    assert job["resources"] == {"cpus": 0.1, "memory_mib": 33.3, "gpu": 0}
    wait_for(lambda: cluster.node()["guaranteed"]["containers"] == 3, "the containers to start")
    node = cluster.get("/v1/nodes/n1")
    assert node["guaranteed"]["allocated"] == {"cpus": 0.3, "memory_mib": 99.9, "gpu": 0}
    wait_for(lambda: cluster.status()["guaranteed"]["used"]["memory_mib"], "a measurement")
    assert not re.search(rb"\.\d{4}", cluster.request("GET", "/v1/status").body)


def test_long_polls_wake_or_time_out(cluster):
    job = cluster.get(f"/v1/jobs/{cluster.submit(['true']).id}?wait=0.05")
    assert job["state"] == "pending"
    path, seen = f"/v1/jobs/{job['id']}", cluster.events()[-1]["id"]
    polls = [begin(cluster, query) for query in
             [f"{path}?wait=300", f"{path}?wait=300&version={job['version']}", f"{path}/output?wait=300",
              f"/v1/events?wait=300&after={seen}&job={job['id']}", f"/v1/events?wait=300&after={seen}"]]
    assert cluster.get(f"/v1/events?wait=0.05&after={seen}")["events"] == []
    cluster.request("DELETE", path)
    finished, changed, output, own_events, events = [finish(poll)[1] for poll in polls]
    assert finished["state"] == changed["state"] == "cancelled"
    assert output == {"attempt": 1, "stdout": "", "stderr": "", "ended": True}
    assert own_events["events"][-1]["kind"] == events["events"][-1]["kind"] == "finished"


def test_long_polls_are_limited_and_end_with_their_clients(cluster):
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)

    def probe():
        return cluster.request("GET", "/v1/events?wait=0.01", token=None).status

    def descriptors():
        return len(os.listdir(f"/proc/{cluster.allocator.process.pid}/fd"))

    with contextlib.ExitStack() as stack:
        for _ in range(ANONYMOUS_LONG_POLLS_MAX + 10):
            stack.enter_context(contextlib.closing(begin(cluster, "/v1/events?wait=300", anonymous=True)))
        cluster.get("/v1/events?wait=0.2")
        wait_for(lambda: probe() == 503, "the limit to be reached")
        assert cluster.get("/v1/events?wait=0.01")["events"] == []
    wait_for(lambda: descriptors() < 100, "the connections to be closed")
    assert probe() == 200


def test_stopping_answers_those_who_wait(cluster):
    poll = begin(cluster, "/v1/events?wait=300")
    with socket.create_connection(("127.0.0.1", cluster.http_port)) as unfinished:
        unfinished.sendall(b"POST /v1/jobs HTTP/1.1\r\nHost: x\r\nContent-Length: 9\r\n\r\n{")
        cluster.get("/v1/events?wait=0.05")
        cluster.allocator.stop()
    status, body = finish(poll)
    assert (status, body["error"]["code"]) == (503, "shutting_down")
    assert not cluster.socket.exists()


def test_output_is_followed_from_before_the_start(cluster):
    job = cluster.submit(["sh", "-c", r"seq 100000; printf '\377\000' >&2"])
    poll = begin(cluster, f"/v1/jobs/{job.id}/output?wait=300")
    cluster.add_agent()
    piece, streams = finish(poll)[1], {"stdout": b"", "stderr": b""}
    while True:
        streams = {name: got + base64.b64decode(piece[name]) for name, got in streams.items()}
        if piece["ended"]:
            break
        offsets = "&".join(f"{name}={len(got)}" for name, got in streams.items())
        piece = cluster.get(f"/v1/jobs/{job.id}/output?attempt=1&wait=300&{offsets}")
    assert streams == {"stdout": b"".join(b"%d\n" % n for n in range(1, 100001)), "stderr": b"\xff\0"}


def test_output_on_a_node_that_is_away(cluster):
    agent = cluster.add_agent()
    job = cluster.submit(["echo", "hello"])
    assert cluster.get(f"/v1/jobs/{job.id}?wait=60")["state"] == "succeeded"
    agent.stop()
    wait_for(lambda: not cluster.node()["connected"], "the node to go")
    assert error_of(cluster.request("GET", f"/v1/jobs/{job.id}/output")) == (503, "node_unreachable")
    poll = begin(cluster, f"/v1/jobs/{job.id}/output?wait=300")
    agent.start()
    assert base64.b64decode(finish(poll)[1]["stdout"]) == b"hello\n"
