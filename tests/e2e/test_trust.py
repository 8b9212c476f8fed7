"""Each way in that docs/security.md rules out is refused and logged, while a bystander's job runs on."""
import base64
import contextlib
import hashlib
import os
import shutil
import socket
import subprocess
from pathlib import Path

import pytest

from harness import alive, wait_for, wire

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to run jobs as two other users")
PRELOAD = """
#include <stdio.h>
#include <unistd.h>
__attribute__((constructor)) static void loaded(void)
{
    FILE *file = fopen(MARKS, "a");
    fprintf(file, "%d\\n", geteuid());
    fclose(file);
}
"""


@pytest.fixture
def node(cluster):
    """A cluster with an agent and a job, which must come through the test untouched."""
    cluster.add_agent()
    cluster.bystander = cluster.owner(env={"PASSWORD": "hunter2"})
    pid = cluster.bystander.process().pid
    yield cluster
    container = cluster.bystander.container()
    assert alive(pid) and (container["state"], container["attempt"], container["pid"]) == ("running", 1, pid)


def logged(daemon, words):
    wait_for(lambda: words in daemon.log, f"{daemon.name} to log {words!r}")


def token_of(cluster, user):
    return cluster.request("POST", "/v1/tokens", {"user": user}).json["token"]


def add_agent_at(cluster, port, name, **options):
    real, cluster.link_address = cluster.link_address, f"127.0.0.1:{port}"
    try:
        return cluster.add_agent(name, "--label", name, **options)
    finally:
        cluster.link_address = real


def own_copy(cluster, name, text):
    path = cluster.folder / name
    path.write_text(text)
    return path


def spoiled_key(cluster, byte):
    """A well-formed join key with one bit changed: in the allocator's public key, or in the secret."""
    label, version, digits = (cluster.state / "join.key").read_text().split()
    key = bytearray(base64.urlsafe_b64decode(digits + "==")[:64])
    key[byte] ^= 1
    digits = base64.urlsafe_b64encode(key + hashlib.sha256(key).digest()[:4]).decode().rstrip("=")
    return own_copy(cluster, "spoiled.key", f"{label} {version} {digits}\n")


def run_as_nobody(cluster, script, **fields):
    if cluster.backend == "none":
        pytest.skip("the agent runs unprivileged here")
    job = cluster.submit(["sh", "-c", script], user="nobody", **fields)
    job.wait()
    output = cluster.get(f"{job.path}/output")
    return job, *(base64.b64decode(output[stream]).decode() for stream in ("stdout", "stderr"))


@pytest.mark.parametrize("byte", [1, 40], ids=["allocator", "secret"])
def test_a_wrong_key(node, byte):
    agent = node.add_agent("n2", key=spoiled_key(node, byte), wait=False)
    logged(agent, "wrong join key")
    assert node.allocator.log.count("wrong join key") == 1 and not node.node("n2")


@pytest.mark.parametrize("sender", ["agent", "allocator"])
@pytest.mark.parametrize("fault", ["replayed", "altered"])
def test_a_replayed_or_altered_message(node, sender, fault):
    with contextlib.closing(wire.Tap(node.link_port)) as tap:
        agent = add_agent_at(node, tap.port, "n2")
        tap.change[sender] = {"replayed": lambda frame: [frame, frame],
                              "altered": lambda frame: [frame[:-1] + bytes([frame[-1] ^ 1]), frame]}[fault]
        job = node.workload("guaranteed", require=["n2"])
        job.running_as("guaranteed")
        job.finish()
        receiver = node.allocator if sender == "agent" else agent
        logged(receiver, f"refused a frame: it was {fault}")
        assert receiver.log.count("refused a frame") == 1 and len(job.started()) == 1
        assert not any(b"workload" in frame for frame in tap.seen["allocator"])
        agent.stop()
        node.agents.remove(agent)


def test_a_replayed_handshake(node):
    with contextlib.closing(wire.Tap(node.link_port)) as tap, wire.dial(node.link_port) as link:
        add_agent_at(node, tap.port, "n2")
        for frame, answer in zip(tap.seen["agent"], [wire.RESPOND, wire.REJECT]):
            wire.send(link, frame)
            assert wire.receive(link)[wire.TYPE_AT] == answer
        logged(node.allocator, "a handshake was replayed or altered")
        assert node.allocator.log.count("node n2 connected") == 1


def test_a_holder_of_the_join_file_cannot_pose_as_the_allocator(node):
    """It can get a true answer from the allocator, by joining. No other agent accepts that answer."""
    with contextlib.closing(wire.Tap(node.link_port)) as tap, socket.create_server(("127.0.0.1", 0)) as fake:
        add_agent_at(node, tap.port, "holder")
        victim = add_agent_at(node, fake.getsockname()[1], "victim", wait=False)
        with wire.greet(fake.accept()[0], wire.ALLOCATOR_GREETING) as link:
            assert wire.receive(link)[wire.TYPE_AT] == wire.INITIATE
            for frame in tap.seen["allocator"][:3]:
                wire.send(link, frame)
            with pytest.raises(ConnectionError):
                wire.receive(link)
        logged(victim, "what answers there does not match the join key")
        assert "joined the allocator" not in victim.log


def test_a_holder_of_the_join_file_cannot_take_a_name(node):
    thief = node.add_agent("thief", "--name", "n1", wait=False)
    logged(thief, "belongs to an agent with another key")
    assert node.allocator.log.count("refused node n1") == 1
    assert "lost the allocator" not in node.agents[0].log


@pytest.mark.parametrize("method, path", [("DELETE", ""), ("GET", "/output")])
def test_another_users_job(node, method, path):
    token = token_of(node, "daemon")
    for _ in range(20):
        assert node.request(method, node.bystander.path + path, token=token).status == 403
    assert node.allocator.log.count("refused a request of daemon from 127.0.0.1 (forbidden): job 1") == 1


def test_another_users_environment(node):
    token, job = token_of(node, "daemon"), node.bystander
    assert job.get()["env"] == {"PASSWORD": "hunter2"}
    for path in job.path, f"{job.path}/containers", f"{job.path}/why", "/v1/jobs", "/v1/events":
        answer = node.request("GET", path, token=token)
        assert answer.status == 200 and b"hunter2" not in answer.body and b"workload" not in answer.body


def test_a_masters_token_on_another_job(node):
    variables = Path(f"/proc/{node.owner(master=True).process().pid}/environ").read_text().split("\0")
    token = dict(variable.split("=", 1) for variable in variables if variable)["SUBLET_TOKEN"]
    for method, path in [("GET", "/output"), ("DELETE", ""), ("POST", "/containers"),
                         ("DELETE", "/containers/0")]:
        assert node.request(method, node.bystander.path + path, {}, token=token).status == 403
    assert b"hunter2" not in node.request("GET", node.bystander.path, token=token).body
    assert node.request("GET", node.bystander.path, token=token.replace("2_", "1_", 1)).status == 401
    assert "(forbidden): job 1" in node.allocator.log and "(bad_token)" in node.allocator.log


@needs_root
def test_a_job_that_reads_a_key(node):
    secrets = [node.state / name for name in ("allocator.key", "join.key", "admin.token", "sublet.db")]
    secrets += [node.folder / "agent-n1/agent.key", Path(f"/proc/{node.bystander.process().pid}/environ")]
    assert all(path.exists() for path in secrets)
    _, out, err = run_as_nobody(node, f"cat {' '.join(map(str, secrets))}; exec ls /proc/self/fd")
    assert err.count("Permission denied") == len(secrets)
    assert out.split() == ["0", "1", "2", "3"]  # The last is the listing's own.


@needs_root
def test_a_job_that_plants_symlinks(node):
    precious = node.folder / "precious"
    precious.mkdir()
    (precious / "file").write_text("intact")
    (precious / "file").chmod(0o400)
    state = node.folder / "agent-n1"
    places = [state / "agent.state", state / "records/3.0.1", state / "output/3.0.1.out"]
    assert all(place.parent.is_dir() for place in places)
    planting = "".join(f"ln -sf {precious}/file {place}; " for place in places)
    for script in [planting + f'ln -s {precious} {precious}/file "$TMPDIR"',
                   planting + f'rmdir "$TMPDIR" && ln -s {precious} "$TMPDIR"']:
        job, out, err = run_as_nobody(node, script + ' && printf %s "$TMPDIR"')
        assert job.get()["state"] == "succeeded" and err.count("Permission denied") == len(places)
        wait_for(lambda: not os.path.lexists(out), "the job's folder to be removed")
        status = (precious / "file").stat()
        assert (precious / "file").read_text() == "intact"
        assert (status.st_mode & 0o777, status.st_uid) == (0o400, 0)


@needs_root
def test_ld_preload_reaches_only_the_job(node):
    marks, library = own_copy(node, "marks", ""), node.folder / "preload.so"
    marks.chmod(0o666)
    subprocess.run(["cc", "-shared", "-fPIC", f'-DMARKS="{marks}"', "-o", library, "-x", "c", "-"],
                   input=PRELOAD, text=True, check=True)
    _, out, _ = run_as_nobody(node, 'id -u; touch "$TMPDIR/x"; echo "$TMPDIR"',
                              env={"LD_PRELOAD": str(library)})
    uid, folder = out.split()
    wait_for(lambda: not os.path.exists(folder), "the job's folder to be removed")
    assert set(marks.read_text().split()) == {uid} != {"0"}


def test_a_page_on_another_origin(node):
    for origin in "http://other.example", "null", f"http://127.0.0.1:{node.link_port}":
        headers = {"Origin": origin, "Content-Type": "text/plain"}
        for method, path in [("POST", "/v1/jobs"), ("DELETE", node.bystander.path)]:
            answer = node.request(method, path, {"command": ["true"]}, headers=headers)
            assert (answer.status, answer.json["error"]["code"]) == (403, "cross_origin")
        for method in "OPTIONS", "GET":
            answer = node.request(method, "/v1/jobs", headers=headers)
            assert "Access-Control-Allow-Origin" not in answer.headers
    assert len(node.listing("jobs")) == 1 and node.allocator.log.count("(cross_origin)") == 1


def test_escape_codes_stay_text(node):
    name = "a\x1b]0;title\x07\x1b[2J\x9b2J\rb"
    job = node.submit([name], name=name, env={"A": name})
    job.wait()
    node.request("POST", "/v1/jobs", {}, headers={"Origin": "\x1b[2J"})
    shown = [node.cli(*words, text=False) for words in
             (["jobs", "--all"], ["show", job.id], ["why", job.id], ["events"], ["wait", job.id])]
    assert b"\\x1b[2j" in shown[0].stdout.lower() and "\\x1b[2j" in node.allocator.log.lower()
    texts = [result.stdout + result.stderr for result in shown]
    for text in texts + [daemon.log_path.read_bytes() for daemon in node.daemons()]:
        assert not set(text.decode()) & set("\x1b\x07\x9b\r")


def test_the_join_key_is_replaced_under_running_jobs(cluster):
    current = cluster.state / "join.key"
    old = own_copy(cluster, "old.key", current.read_text())
    enrolled = cluster.add_agent(key=old)
    job = cluster.owner()
    assert cluster.request("POST", "/v1/join-key/replace", token=token_of(cluster, "daemon")).status == 403
    assert current.read_text() == old.read_text()
    assert str(current) in cluster.cli("join-key", "replace").stdout
    assert current.read_text() != old.read_text() and current.stat().st_mode & 0o777 == 0o600

    late_key = own_copy(cluster, "late.key", old.read_text())
    logged(cluster.add_agent("late", key=late_key, wait=False), "wrong join key")
    twin = cluster.folder / "agent-twin"
    twin.mkdir()
    shutil.copy(cluster.folder / "agent-n1/agent.key", twin)
    for path in [twin, twin / "agent.key"] if cluster.user else []:
        shutil.chown(path, cluster.user)
    logged(cluster.add_agent("twin", key=old, wait=False), "a new node needs the current join key")
    assert "lost the allocator" not in enrolled.log and not cluster.node("late")

    cluster.allocator.stop()
    cluster.start_allocator()
    late_key.write_text(current.read_text())
    wait_for(lambda: cluster.node("late"), "the agent to read its new key")
    wait_for(lambda: enrolled.log.count("joined the allocator") == 2, "the enrolled agent to come back")
    assert not cluster.node("twin")
    job.finish()
    assert len(job.started()) == 1
