"""Backups, retention, a full disk, and state folders that must be refused."""
import contextlib
import errno
import os
import shutil
import sqlite3
import stat
import subprocess

import pytest
from harness import PATIENCE_S, alive, wait_for
from harness.processes import SOURCE


def test_a_restored_backup_reconciles_with_what_is_running(cluster):
    cluster.add_agent(cpus=1)
    steady, ending = cluster.owner(cpus=0.2), cluster.owner(cpus=0.2, requeue=False)
    cluster.request("POST", "/v1/nodes/n1/drain")
    adopted = cluster.workload("guaranteed", requeue=False, count=2)
    once = cluster.submit(["sh", "-c", "echo ran >>once"], requeue=False)
    repeatable = cluster.submit(["true"])
    done = cluster.cli("backup", "saved")
    saved = cluster.folder / "saved"
    assert done.stdout == f"{saved}\n", done.stderr
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in saved.iterdir()}
    assert modes == dict.fromkeys(["sublet.db", "allocator.key", "join.key", "admin.token"], 0o600)
    assert "File exists" in cluster.cli("backup", "saved").stderr

    cluster.request("POST", "/v1/nodes/n1/resume")
    pids = [adopted.running_as("guaranteed", index).pid for index in (0, 1)]
    ending.finish()
    assert once.wait()["state"] == repeatable.wait()["state"] == "succeeded"
    unknown = cluster.owner()
    wait_for(lambda: len(os.listdir(cluster.folder / "agent-n1/records")) == 4, "ends to be forgotten")
    cluster.allocator.kill()
    cluster.state.rename(cluster.folder / "broken")
    subprocess.run(["cp", "-a", saved, cluster.state], check=True)
    cluster.start_allocator()

    assert [adopted.running_as("guaranteed", index).pid for index in (0, 1)] == pids
    wait_for(lambda: not alive(unknown.process().pid), "the job that the backup does not know to be killed")
    cluster.request("POST", "/v1/nodes/n1/resume")
    fresh = cluster.submit(["true"])
    assert int(fresh.id) > int(unknown.id) and fresh.wait()["state"] == "succeeded"
    assert repeatable.wait()["state"] == "succeeded"
    for job in once, ending:
        assert job.wait()["state"] == "failed" and "backup" in job.container()["message"]
    assert (cluster.folder / "once").read_text() == "ran\n"
    assert [len(job.started()) for job in (steady, ending, adopted)] == [1, 1, 2]
    steady.finish()


def test_only_admins_make_backups(cluster):
    token = cluster.request("POST", "/v1/tokens", {"user": "nobody"}).json["token"]
    assert cluster.request("POST", "/v1/backup", token=token).status == 403
    assert cluster.request("POST", "/v1/backup", {"path": "relative"}).status == 400
    assert cluster.request("POST", "/v1/backup").json["path"].startswith(f"{cluster.state}/backup-")


@pytest.fixture
def small_disk(bare_cluster):
    bare_cluster.state.mkdir()
    options = ["-t", "tmpfs", "-o", "size=4m,mode=777"]
    if subprocess.run(["mount", *options, "tmpfs", bare_cluster.state], capture_output=True).returncode != 0:
        pytest.skip("this user may not mount a small file system")
    yield bare_cluster
    subprocess.run(["umount", "--lazy", bare_cluster.state], check=True)


def test_a_full_disk_refuses_submissions_for_good_and_recovers(small_disk):
    cluster = small_disk
    cluster.start_allocator()
    agent = cluster.add_agent()
    running = cluster.owner()
    filler = cluster.state / "filler"
    with pytest.raises(OSError) as full:
        filler.write_bytes(bytes(5 << 20))
    assert full.value.errno == errno.ENOSPC

    def submit(word):
        body = {"command": ["sh", "-c", f"echo {word} >>ran"], "cwd": str(cluster.folder),
                "resources": {"memory_mib": 32}}
        return cluster.request("POST", "/v1/jobs", body, headers={"Idempotency-Key": "k"})

    first, second = submit("first"), submit("second")
    assert (first.status, second.status) == (503, 503)
    assert "will not run" in first.json["error"]["message"]
    assert all("disk is full" in answer.json["error"]["message"] for answer in (first, second))
    running.process().tell("exit 7")
    assert running.get()["state"] == "running"

    filler.unlink()
    third = wait_for(lambda: (answer := submit("third")).status == 201 and answer, "the recovery")
    wait_for(lambda: not cluster.listing("jobs", "&state=pending,running"), "every job to end")
    assert [job["state"] for job in cluster.listing("jobs")] == ["failed", "cancelled", "succeeded"]
    assert running.container()["exit_code"] == 7 and third.json["id"] == "3"
    assert (cluster.folder / "ran").read_text() == "third\n"
    agent.stop()
    cluster.allocator.stop()


def refusal(cluster):
    done = subprocess.run(cluster.allocator.command, capture_output=True, text=True, timeout=PATIENCE_S)
    assert done.returncode == 1
    return done.stderr


def test_a_second_daemon_is_refused(cluster):
    agent = cluster.add_agent()
    assert "another sublet-allocator" in refusal(cluster)
    done = subprocess.run(agent.command, capture_output=True, text=True, timeout=PATIENCE_S)
    assert done.returncode == 1 and "another agent" in done.stderr
    assert cluster.submit(["true"]).wait()["state"] == "succeeded"


def test_a_newer_or_corrupt_database_stops_the_start_and_is_untouched(cluster):
    cluster.allocator.stop()
    database = cluster.state / "sublet.db"
    sound = database.read_bytes()
    with contextlib.closing(sqlite3.connect(database)) as connection:
        connection.execute("PRAGMA user_version = 999")
    corrupt = sound[:8192].ljust(len(sound), b"x")
    for content, cause in (database.read_bytes(), "a newer Sublet"), (corrupt, "damaged"):
        database.write_bytes(content)
        assert cause in refusal(cluster)
        assert database.read_bytes() == content


def test_history_goes_by_count_and_by_age(bare_cluster):
    cluster = bare_cluster
    cluster.start_allocator()
    waiting = cluster.submit(["true"])
    for _ in range(5):
        cluster.submit(["true"]).cancel()
    keyed = {"body": {"command": ["true"]}, "headers": {"Idempotency-Key": "k"}}
    cluster.request("DELETE", "/v1/jobs/" + cluster.request("POST", "/v1/jobs", **keyed).json["id"])

    def restart(config, jobs, events):
        cluster.allocator.stop()
        cluster.start_allocator(config)
        wait_for(lambda: [job["id"] for job in cluster.listing("jobs")] == jobs, f"only {jobs} to be kept")
        assert len(cluster.events()) == events

    restart("keep_jobs_count = 2\nkeep_events_count = 3", [waiting.id, "6", "7"], 3)
    restart('keep_jobs = "0.001s"\nkeep_events = "0.001s"', [waiting.id], 0)
    assert cluster.request("POST", "/v1/jobs", **keyed).json["id"] == "8"


def test_both_daemons_stay_flat_under_short_jobs(programs):
    if b"__asan_init" in (programs.bin / "sublet-agent").read_bytes():
        pytest.skip("AddressSanitizer holds on to freed memory")
    done = subprocess.run(["./delegated", SOURCE / "tests/long/soak", "400"], cwd=SOURCE / "tests/e2e",
                          capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("schema", [1, 2])
def test_state_of_an_earlier_format_is_opened(bare_cluster, schema):
    """Never regenerate these files: a later format must migrate them."""
    cluster, kept = bare_cluster, SOURCE / "tests/formats/1"
    cluster.state.mkdir()
    with contextlib.closing(sqlite3.connect(cluster.state / "sublet.db")) as connection:
        connection.executescript((kept.parent / f"{schema}/sublet.sql").read_text())
    shutil.copytree(kept / "agent", cluster.folder / "agent-n1")
    for path in cluster.folder.rglob("*"):
        path.chmod(0o700 if path.is_dir() else 0o600)
        shutil.chown(path, cluster.user or os.geteuid())
    cluster.start_allocator((kept / "allocator.conf").read_text())
    assert [job["state"] for job in cluster.listing("jobs")] == ["succeeded", "running", "pending"]
    assert {"command": ["echo", "kept"], "cpu_seconds": 0.001, "peak_memory_mib": 1.766, "retries": 0,
            "time_limit_s": None, "held": False}.items() <= cluster.get("/v1/jobs/1").items()
    assert cluster.get("/v1/report?from=0&to=9999999999")["total"]["run_seconds"] == 0.023
    assert cluster.node()["drain"] == {"cause": "admin", "reason": "new fans"}
    assert [token["user"] for token in cluster.listing("tokens")] == ["nobody"]
    assert cluster.get("/v1/reservations/1")["name"] == "nightly"

    cluster.add_agent(wait=False)
    wait_for(lambda: cluster.get("/v1/jobs/2")["state"] == "failed", "the end that only the agent knew")
    assert cluster.get("/v1/jobs/2")["containers"][0]["exit_code"] == 3
    assert cluster.cli("logs", "1").stdout == "kept\n"
