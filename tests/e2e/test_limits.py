"""Past a limit of docs/limits.md the refusal names it, and crowds of connections shut nobody out."""
import contextlib
import os
import resource
import socket

import pytest

from harness import wait_for, wire
from harness.processes import SOURCE

MANUAL = (SOURCE / "docs/limits.md").read_text()
TRUE = {"command": ["true"]}


@pytest.fixture
def crowd():
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with contextlib.ExitStack() as stack:
        yield lambda port: stack.enter_context(socket.create_connection(("127.0.0.1", port)))


def documented(what):
    [row] = [line for line in MANUAL.splitlines() if line.startswith(f"| {what} |")]
    return row.split("|")[2].replace(",", "")


def descriptors(cluster):
    return len(os.listdir(f"/proc/{cluster.allocator.pid}/fd"))


def is_closed(link):
    link.setblocking(False)
    try:
        while link.recv(4096):
            pass
    except BlockingIOError:
        return False
    except ConnectionError:
        pass
    return True


def test_a_submission_past_a_limit_is_told_which(cluster):
    for what, body, status, figure in [
        ("A request's body", b" " * (4 * 2**20 + 1), 413, "4 MiB"),
        ("Nesting of JSON", b"[" * 33 + b"]" * 33, 400, "32"),
        ("`command` and `env` together", {"command": ["x" * 100000] * 11}, 413, "1 MiB"),
        ("`command` and `env` together", {**TRUE, "env": {k: "x" * 100000 for k in "ABCDEFGHIJK"}},
         413, "1 MiB"),
        ("One argument, or one `NAME=VALUE`", {"command": ["x" * 131072]}, 413, "131071"),
        ("Arguments; variables", {"command": ["x"] * 65537}, 413, "65536"),
        ("`count` (`--count`)", {**TRUE, "count": 10**7 + 1}, 400, "10000000"),
        ("`priority`", {**TRUE, "priority": 10**6 + 1}, 400, "1000000"),
        ("A job's `name`; `Idempotency-Key`", {**TRUE, "name": "x" * 256}, 400, "255"),
        ("Labels that a job requires", {**TRUE, "require": list("abcdefghi")}, 400, "8"),
        ("Kinds of countable resource in a cluster",
         {**TRUE, "resources": dict.fromkeys("abcdefghijklmno", 1)}, 413, "14"),
    ]:
        answer = cluster.request("POST", "/v1/jobs", body)
        assert answer.status == status and figure in answer.json["error"]["message"], what
        assert figure in documented(what)
    assert "10000000" in cluster.cli("submit", "--count", 10**7 + 1, "true").stderr
    assert not cluster.listing("jobs")


def test_too_many_queues_or_jobs(bare_cluster):
    cluster = bare_cluster
    cluster.start_allocator('queue "default" { guarantee = "100%" max_jobs_per_user = 1 }')
    cluster.config.write_text("".join(f'queue "q{n}" {{}}\n' for n in range(10001)))
    assert "limit of 10000 queues" in cluster.cli("reload").stderr
    assert "10000" in documented("Queues; their depth")
    cluster.submit(["true"])
    answer = cluster.request("POST", "/v1/jobs", TRUE)
    assert answer.status == 429 and "max_jobs_per_user" in answer.json["error"]["message"]


def test_past_the_limit_of_connections_the_stalest_make_room(cluster, crowd):
    limit = min(4096, resource.getrlimit(resource.RLIMIT_NOFILE)[1] // 3)
    polls = [crowd(cluster.http_port) for _ in range(1024)]
    for link in polls:
        link.sendall(b"GET /v1/events?wait=300 HTTP/1.1\r\nHost: x\r\n\r\n")
    refusal = wait_for(lambda: cluster.request("GET", "/v1/events?wait=0.01", token=None).json.get("error"),
                       "the limit of long polls")
    assert "limit of 1024 waiting requests" in refusal["message"]
    assert "1024" in documented("Long polls and output requests at once")

    slow = [crowd(cluster.http_port) for _ in range(limit)]
    assert cluster.request("GET", "/healthz").status == 200
    assert f"the limit of {limit} HTTP connections is reached" in cluster.allocator.log
    assert "4096" in documented("HTTP connections")
    # One of the probes above may have taken the place of a long poll.
    assert is_closed(slow[0]) and not is_closed(slow[-1]) and sum(map(is_closed, polls)) <= 1


def test_http_resumes_as_soon_as_there_are_descriptors_again(cluster, crowd):
    idle = crowd(cluster.http_port)
    cluster.status()
    limits = resource.prlimit(cluster.allocator.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(cluster.allocator.pid, resource.RLIMIT_NOFILE, (3, limits[1]))
    crowd(cluster.http_port)
    wait_for(lambda: "Too many open files" in cluster.allocator.log, "the allocator to run out")
    resource.prlimit(cluster.allocator.pid, resource.RLIMIT_NOFILE, limits)
    assert cluster.request("GET", "/healthz").status == 200 and not is_closed(idle)


def test_a_thousand_silent_or_slow_connections_on_each_port(cluster, crowd):
    agent = cluster.add_agent()
    before = descriptors(cluster)
    silent, chatty, slow, http = [], [], [], []
    for _ in range(334):
        crowd(cluster.link_port)
        for kind in silent, chatty, slow:
            kind.append(wire.greet(crowd(cluster.link_port), wire.AGENT_GREETING))
        slow[-1].sendall((9000).to_bytes(8, "big"))
        http += [crowd(cluster.http_port) for _ in range(3)]
        http[-1].sendall(b"GET /status HTTP/1.1\r\nX: ")
        http[-2].sendall(b"POST /v1/jobs HTTP/1.1\r\nHost: x\r\nContent-Length: 9000\r\n\r\n")
    assert descriptors(cluster) > before + 1000

    def served_until_the_strangers_are_gone():
        for link in slow + http[1::3] + http[2::3]:
            with contextlib.suppress(ConnectionError):
                link.send(b"x")
        for link in chatty:
            with contextlib.suppress(ConnectionError):
                wire.send(link, wire.frame(wire.INITIATE, bytes(48)))
        assert cluster.submit(["sleep", "0.5"], "guaranteed").wait()["state"] == "succeeded"
        return descriptors(cluster) < before + len(http) + 10

    wait_for(served_until_the_strangers_are_gone, "the strangers to be closed")
    assert all(map(is_closed, silent + chatty + slow))
    assert "lost the allocator" not in agent.log and "connection of node" not in cluster.allocator.log
    assert 1 <= cluster.allocator.log.count("passed the limit of 12 s without a session") <= 3
