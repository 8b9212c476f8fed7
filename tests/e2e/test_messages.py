"""Each common mistake gets a message that names its cause."""
import contextlib
import subprocess

import pytest

from harness import PATIENCE_S, Cluster, wait_for


def refusal(cluster, body, status):
    answer = cluster.request("POST", "/v1/jobs", body)
    assert answer.status == status
    assert cluster.listing("jobs") == []
    return answer.json["error"]


def test_a_wrong_key(cluster, programs):
    with contextlib.closing(Cluster(programs)) as other:
        other.start_allocator()
        key = cluster.folder / "other.key"
        key.touch(0o600)
        key.write_bytes((other.state / "join.key").read_bytes())
    agent = cluster.add_agent(key=key, wait=False)
    wait_for(lambda: "join key" in agent.log, "the agent to blame its key")
    assert cluster.listing("nodes") == []
    agent.kill()


@pytest.mark.parametrize("content", [None, "not a key\n"])
def test_a_missing_or_damaged_key(cluster, content):
    key = cluster.folder / "other.key"
    if content:
        key.touch(0o600)
        key.write_text(content)
    agent = cluster.add_agent(key=key, wait=False)
    assert agent.wait() > 0
    assert str(key) in agent.log


def test_bad_json(cluster):
    error = refusal(cluster, b'{"command": ["true"],}', 400)
    assert error["code"] == "bad_json" and "JSON" in error["message"]


def test_an_unknown_user(cluster):
    error = refusal(cluster, {"command": ["true"], "user": "no-such-user"}, 400)
    assert error["code"] == "unknown_user" and "no-such-user" in error["message"]


@pytest.mark.parametrize("command, cwd, culprit", [("no-such-command", "/", "no-such-command"),
                                                   ("true", "/no/such/directory", "/no/such/directory")])
def test_a_missing_command_or_directory(cluster, backend, command, cwd, culprit):
    cluster.add_agent()
    job = cluster.submit([command], cwd=cwd).wait()
    (container,) = job["containers"]
    assert (job["state"], container["reason"], container["attempt"]) == ("failed", "launch_failed", 1)
    assert culprit in container["message"]


def test_run_names_a_missing_command(cluster):
    cluster.add_agent()
    result = cluster.cli("run", "--memory", "32M", "--", "no-such-command")
    assert result.returncode == 127 and "no-such-command" in result.stderr


def test_a_bare_size(cluster):
    flags = ["--state", cluster.folder / "a", "--allocator", f"127.0.0.1:{cluster.link_port}",
             "--key", cluster.state / "join.key", "--memory", "512"]
    agent = subprocess.run([cluster.programs.bin / "sublet-agent", *flags], capture_output=True, text=True,
                           timeout=PATIENCE_S)
    for result in agent, cluster.cli("submit", "--memory", "512", "--", "true"):
        assert result.returncode > 0
        assert "'512'" in result.stderr and "unit" in result.stderr
    assert "unit" in refusal(cluster, {"command": ["true"], "resources": {"memory": "512"}}, 400)["message"]


@pytest.mark.parametrize("resources, words", [({"cpus": 17}, ["17", "16"]), ({"gpu": 1}, ["gpu"]),
                                              ({"memory_mib": 3072}, ["3 GiB", "1 GiB"])])
def test_a_job_that_no_node_can_fit(cluster, resources, words):
    cluster.add_agent(cpus=16, memory="1G")
    error = refusal(cluster, {"command": ["true"], "resources": resources}, 422)
    assert error["code"] == "no_node_fits" and all(word in error["message"] for word in words)


def test_a_job_that_waits_for_a_bigger_node_blocks_nobody(cluster):
    cluster.add_agent("n1", cpus=16)
    big = cluster.submit(["true"], cpus=17, wait_for_node=True)
    assert big.get()["waiting"]["code"] == "no_node_fits"
    cluster.owner(cpus=16)
    cluster.add_agent("n2", cpus=32)
    assert big.wait()["state"] == "succeeded"
