"""What the packaged units rely on: notifications, addresses in the file, the system account, the spawner."""
import os
import pwd
import shutil
import signal
import socket
import subprocess
from pathlib import Path

import pytest
from harness import PATIENCE_S, alive, cgroups, wait_for
from harness.processes import stat_fields


def parent_of(pid):
    return int(stat_fields(pid)[1])


@pytest.mark.parametrize("which", ["allocator", "agent"])
def test_daemons_report_to_systemd(cluster, which):
    daemon = cluster.allocator if which == "allocator" else cluster.add_agent()
    daemon.stop()
    path = cluster.folder / "notify"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(path))
        systemd.settimeout(PATIENCE_S)
        path.chmod(0o666)
        daemon.popen_options["env"].update(NOTIFY_SOCKET=str(path), WATCHDOG_USEC="400000")
        daemon.start()
        assert [systemd.recv(100) for _ in range(3)] == [b"READY=1", b"WATCHDOG=1", b"WATCHDOG=1"]
        daemon.process.terminate()
        while (word := systemd.recv(100)) == b"WATCHDOG=1":
            pass
        assert (word, daemon.wait()) == (b"STOPPING=1", 0)


def start_as_packaged(cluster):
    cluster.config.write_text(f'listen = "{cluster.link_address}"\nhttp = "127.0.0.1:{cluster.http_port}"\n')
    flags = ["--state", cluster.state, "--config", cluster.config, "--no-own-jobs"]
    cluster.allocator = cluster.daemon("allocator", "sublet-allocator", flags)
    cluster.allocator.start()
    wait_for(lambda: "is ready" in cluster.allocator.log, "the allocator to serve")


def test_addresses_come_from_the_file_and_need_a_restart(bare_cluster):
    cluster = bare_cluster
    start_as_packaged(cluster)
    cluster.add_agent()
    assert cluster.cli("reload").returncode == 0 and "only a restart" not in cluster.allocator.log
    cluster.config.write_text("")
    assert cluster.cli("reload").returncode == 0 and "only a restart" in cluster.allocator.log
    cluster.config.write_text('\nlisten = "nowhere"\n')
    assert "allocator.conf:2: listen: " in cluster.cli("reload").stderr


def test_the_system_account_runs_no_jobs(bare_cluster):
    cluster = bare_cluster
    start_as_packaged(cluster)
    job = {"command": ["true"], "wait_for_node": True}
    for named in {}, {"user": cluster.user or pwd.getpwuid(os.geteuid()).pw_name}:
        answer = cluster.request("POST", "/v1/jobs", job | named)
        assert answer.status == 400 and "name another user" in answer.json["error"]["message"]
    assert cluster.request("POST", "/v1/jobs", job | {"user": "daemon"}).status == 201


def forker_of(daemon):
    children = Path(f"/proc/{daemon.pid}/task/{daemon.pid}/children").read_text().split()
    [forker] = [int(pid) for pid in children if "\0fork\0" in Path(f"/proc/{pid}/cmdline").read_text()]
    return forker


def start_spawner(cluster):
    path, options, home = cluster.folder / "spawner.sock", {}, None
    if cluster.backend != "none":
        home = cgroups.Enclosure()
        cluster.enclosures.append(home)
        options["preexec_fn"] = home.join
    spawner = cluster.daemon("spawner", "../libexec/sublet/sublet-spawner", [path], **options)
    spawner.start()
    wait_for(path.exists, "the spawner to listen")
    return spawner, path, home


def test_a_stalled_spawner_does_not_stall_the_agent(cluster):
    spawner, path, _ = start_spawner(cluster)
    agent = cluster.add_agent("n1", "--spawner", path)
    spawner.pause()
    lost = cluster.workload("guaranteed")
    wait_for(lambda: "gave no answer in 10 s: see 'systemctl status" in agent.log, "the agent to give up")
    spawner.resume()
    lost.running_as("guaranteed", attempt=2)
    assert len(lost.started()) == 1

    forker = forker_of(spawner)
    os.kill(forker, signal.SIGSTOP)
    delayed, cancelled = cluster.workload("guaranteed"), cluster.workload("guaranteed")
    wait_for(lambda: len(list((cluster.folder / "agent-n1/records").iterdir())) == 3, "both to be ordered")
    cancelled.cancel()
    lost.finish()
    os.kill(forker, signal.SIGCONT)
    delayed.running_as("guaranteed", attempt=1)
    assert cancelled.wait()["state"] == "cancelled"
    delayed.finish()
    spawner.stop()


def test_containers_outlive_the_process_that_forked_their_shims(cluster):
    agent = cluster.add_agent()
    earlier = cluster.owner()
    shim = parent_of(earlier.process().pid)
    assert Path(f"/proc/{shim}/cmdline").read_text().strip("\0").split("\0")[-1] == f"{earlier.id}.0.1"
    forker = forker_of(agent)
    os.kill(forker, signal.SIGKILL)
    wait_for(lambda: not alive(forker), "the forker to die")
    for job in earlier, cluster.owner(), cluster.owner():
        job.finish()
    assert forker_of(agent) != forker and stat_fields(forker) is None


def test_a_dead_spawner_leaves_only_containers_in_its_unit(cluster):
    """systemd starts it again once the unit is empty."""
    spawner, path, _ = start_spawner(cluster)
    cluster.add_agent("n1", "--spawner", path)
    job = cluster.owner()
    forker = forker_of(spawner)
    spawner.kill()
    wait_for(lambda: not alive(forker), "the forker to go too")
    job.finish()


@pytest.mark.kernel
def test_containers_descend_from_the_spawner(cluster, backend):
    spawner, path, home = start_spawner(cluster)
    agent = cluster.add_agent("n1", "--spawner", path)
    job = cluster.owner()
    process = job.process()
    assert parent_of(parent_of(process.pid)) == spawner.pid
    if backend != "none":
        assert process.cgroup("memory").parent.parent in home.folders

    agent.stop()
    agent.start()
    result = cluster.cli("run", "--memory", "32M", "--", "sh", "-c", "echo out; exit 3")
    assert (result.returncode, result.stdout) == (3, "out\n") and alive(process.pid)

    # As at a shutdown: the job must run again, not count as failed.
    agent.stop()
    spawner.stop()
    wait_for(lambda: not alive(process.pid), "the job to be killed")
    agent.start()
    assert agent.wait() == 1 and f"reach sublet-spawner at {path}" in agent.log
    assert "systemctl start sublet-containers" in agent.log
    spawner.start()
    wait_for(path.exists, "the spawner to listen")
    agent.start()
    job.wait_container(state="running", attempt=2)
    cluster.request("DELETE", f"/v1/jobs/{job.id}")
    job.wait_container(state="cancelled")
    spawner.stop()


@pytest.mark.parametrize("command", ["up", "demo"])
def test_a_missing_daemon_is_named_by_its_package(usual_ports, programs, tmp_path, command):
    shutil.copy(programs.bin / "sublet", tmp_path)
    result = subprocess.run([tmp_path / "sublet", command], env={"HOME": str(tmp_path)}, text=True,
                            capture_output=True, timeout=PATIENCE_S)
    assert result.returncode == 1
    assert "install the packages sublet-allocator and sublet-agent" in result.stderr
