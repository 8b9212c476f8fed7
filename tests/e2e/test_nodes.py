"""Draining and removing nodes, and nodes that are sick."""
import shutil

from harness import wait_for


def wait_state(cluster, name, state):
    return wait_for(lambda: (node := cluster.node(name))["state"] == state and node["connected"] and node,
                    f"{name} to be {state}")


def test_a_drain_keeps_running_work_and_survives_restarts(cluster):
    agent = cluster.add_agent()
    running = cluster.owner()
    done = cluster.cli("node", "drain", "n1", "--reason", "new \x1b[31mfans")
    assert done.stdout == "node n1 is draining: it takes no new work, and still runs 1 container\n"
    waiting = cluster.submit(["true"])
    cluster.allocator.kill()
    cluster.start_allocator()
    agent.kill()
    agent.start()
    running.finish()
    assert wait_state(cluster, "n1", "draining")["drain"] == {"cause": "admin", "reason": "new \x1b[31mfans"}
    assert "(new \\x1b[31mfans)" in cluster.cli("nodes").stdout.lower()
    assert waiting.get()["waiting"]["code"] == "nodes_unavailable"
    assert cluster.cli("node", "resume", "n1").stdout == "node n1 is ready\n"
    assert waiting.wait()["state"] == "succeeded"


def test_only_admins_change_nodes(cluster):
    cluster.add_agent()
    token = cluster.request("POST", "/v1/tokens", {"user": "nobody"}).json["token"]
    for method, path in ("POST", "/drain"), ("POST", "/resume"), ("DELETE", ""):
        assert cluster.request(method, f"/v1/nodes/n1{path}", token=token).status == 403
        assert cluster.request(method, f"/v1/nodes/n9{path}").status == 404


def test_removal_frees_the_name_and_requeues(cluster):
    old = cluster.add_agent()
    job = cluster.owner()
    assert "stop its agent" in cluster.cli("node", "remove", "n1").stderr
    old.kill()
    new = cluster.add_agent("other", "--name", "n1", wait=False)
    wait_for(lambda: "sublet node remove n1" in new.log, "the refusal")
    wait_for(lambda: cluster.cli("node", "remove", "n1").stdout == "node n1 is removed\n", "its silence")
    job.running_as("guaranteed", attempt=2)
    job.finish()


def test_a_node_that_fails_every_launch_fails_no_job(cluster):
    cluster.add_agent("sick", cpus=1)
    cluster.add_agent("well")
    shutil.rmtree(cluster.folder / "agent-sick/output")
    cluster.request("POST", "/v1/nodes/well/drain")
    jobs = [cluster.submit(["true"], count=count, requeue=False) for count in (1, 1, 12)]
    drain = wait_state(cluster, "sick", "draining")["drain"]
    assert drain["cause"] == "launch_faults" and "agent-sick/output" in drain["reason"]
    cluster.request("POST", "/v1/nodes/well/resume")
    assert [job.wait()["state"] for job in jobs] == ["succeeded"] * 3


def test_a_node_drains_while_its_health_check_fails(cluster):
    script = cluster.folder / "check"
    script.write_text("echo the disk is gone; echo more; exit 3")
    cluster.add_agent("n1", "--health-check", f"sh {script}", "--health-interval", "0.1s",
                      "--health-timeout", "1s")
    assert wait_state(cluster, "n1", "draining")["drain"] == {
        "cause": "health_check", "reason": "the health check failed with status 3: the disk is gone"}
    script.write_text("true")
    wait_state(cluster, "n1", "ready")
    script.write_text("sleep 600")
    assert "did not finish in 1s" in wait_state(cluster, "n1", "draining")["drain"]["reason"]
    cluster.request("POST", "/v1/nodes/n1/drain")
    assert cluster.node()["drain"]["cause"] == "admin"
