"""Nothing acknowledged is lost, and nothing runs twice, whichever daemon is killed."""
import fcntl
import os

import pytest

from harness import PATIENCE_S, alive, oom_score_adj, stays, wait_for

LOG_INDEX = ["sh", "-c", "echo $SUBLET_INDEX >>ran"]


def start_again(cluster, daemon):
    cluster.start_allocator() if daemon is cluster.allocator else daemon.start()


def indexes_run(cluster):
    path = cluster.folder / "ran"
    return sorted(map(int, path.read_text().split())) if path.exists() else []


@pytest.mark.parametrize("victims", ["allocator", "agent", "allocator and agent"])
def test_jobs_outlive_kill_9(cluster, backend, victims):
    daemons = {"allocator": cluster.allocator, "agent": cluster.add_agent(cpus=16)}
    killed = [daemons[name] for name in victims.split(" and ")]
    staying, leaving = cluster.owner(cpus=12), cluster.owner(cpus=4)
    borrower = cluster.borrower(cpus=8)
    queued = cluster.submit(LOG_INDEX, "guaranteed", cpus=8, count=5)

    for daemon in killed:
        daemon.kill()
    leaving.process().tell("exit 7")
    wait_for(lambda: not alive(leaving.process().pid), "a job to end during the gap")
    for daemon in killed:
        start_again(cluster, daemon)

    assert leaving.wait()["containers"][0]["exit_code"] == 7
    for job, class_ in (staying, "guaranteed"), (borrower, "opportunistic"):
        job.running_as(class_).ask("ping")
    assert indexes_run(cluster) == []
    staying.finish()
    borrower.wait_container(class_="guaranteed", pid=borrower.process().pid)
    wait_for(lambda: oom_score_adj(borrower.process().pid) <= 0, "the promotion to reach the kernel")
    assert queued.wait()["state"] == "succeeded"
    assert indexes_run(cluster) == list(range(5))
    assert [len(job.started()) for job in (staying, leaving, borrower)] == [1, 1, 1]


@pytest.mark.parametrize("victim", ["allocator", "agent"])
def test_kills_amid_launches_run_each_container_once(cluster, victim):
    agent = cluster.add_agent(cpus=8)
    job = cluster.submit(LOG_INDEX, "guaranteed", cpus=1, count=600)
    for _ in range(3):
        done = len(indexes_run(cluster))
        wait_for(lambda: len(indexes_run(cluster)) >= min(done + 20, 600), "launches to be under way")
        daemon = agent if victim == "agent" else cluster.allocator
        daemon.kill()
        start_again(cluster, daemon)
    assert job.wait()["counts"]["succeeded"] == 600
    assert indexes_run(cluster) == list(range(600))


def test_a_new_agent_waits_out_a_lock_that_its_predecessors_child_still_shares(cluster):
    agent = cluster.add_agent()
    agent.kill()
    with open(cluster.folder / "agent-n1/agent.lock") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        agent.start()
        stays(agent.running, "the new agent waits", 0.2)
    cluster.owner()


@pytest.mark.kernel
def test_sigterm_leaves_containers_for_the_next_agent(cluster, backend):
    agent = cluster.add_agent()
    job = cluster.owner()
    agent.stop()
    cluster.allocator.stop()
    job.process().ask("ping")
    cluster.start_allocator()
    agent.start()
    job.finish()
    assert len(job.started()) == 1


def test_a_lost_nodes_job_moves_and_its_old_attempt_is_killed(bare_cluster):
    cluster = bare_cluster
    cluster.start_allocator('node_timeout = "4s"')
    lost = cluster.add_agent("n1")
    job = cluster.owner()
    for name in "n2", "n3":
        cluster.add_agent(name)
    lost.pause()
    job.running_as("guaranteed", attempt=2)
    assert cluster.node("n1")["state"] == "lost"
    job.process(attempt=1).ask("ping")

    lost.resume()
    wait_for(lambda: not alive(job.process(attempt=1).pid), "the superseded attempt to be killed")
    wait_for(lambda: cluster.node("n1")["state"] == "ready", "the node to return")
    job.finish()
    assert job.get()["counts"]["succeeded"] == 1 and len(job.started()) == 2


def test_a_changed_time_limit_holds_under_a_new_agent_with_no_allocator(cluster):
    agent = cluster.add_agent()
    job = cluster.submit(["sh", "-c", "trap 'touch warned' USR1; touch ready; while :; do sleep 1; done"],
                         "guaranteed", time_limit_s=3600, warn_signal="USR1", grace_s=1)
    pid = job.wait_container(state="running")["pid"]
    wait_for((cluster.folder / "ready").exists, "the trap to be set")
    cluster.request("PATCH", job.path, {"time_limit_s": 2})
    record = cluster.folder / f"agent-n1/records/{job.id}.0.1"
    wait_for(lambda: not alive(pid) or "time_limit_ms 2000" in record.read_text(), "the node to hear")
    cluster.allocator.pause()
    agent.kill()
    agent.start()
    wait_for(lambda: not alive(pid), "the limit to end it")
    cluster.allocator.resume()
    assert job.wait()["containers"][0]["reason"] == "time_limit" and (cluster.folder / "warned").exists()


def test_standard_input_is_passed_on_once_across_a_restart_of_the_agent(cluster):
    agent = cluster.add_agent()
    data = os.urandom(3 << 20)
    (cluster.folder / "input").write_bytes(data)
    with (cluster.folder / "input").open() as source:
        run = cluster.spawn_cli("run", "--memory", "32M", "--", "sh", "-c",
                                "until [ -e go ]; do sleep 0.02; done; cat >copy", stdin=source)
    ring = cluster.folder / "agent-n1/output/1.0.1.in"
    wait_for(lambda: ring.exists() and ring.stat().st_size > 256 << 10, "the node to hold all that it may")
    agent.kill()
    (cluster.folder / "go").touch()
    agent.start()
    assert run.communicate(timeout=PATIENCE_S) and run.returncode == 0
    assert (cluster.folder / "copy").read_bytes() == data
