"""The commands for queues, headroom, why and masters, against real daemons."""
import json
import re
import signal

import pytest

from harness import alive, wait_for
from harness.processes import SOURCE
from test_cli import SMALL, finish, read_until, submit

TREE = """
queue "batch"       { guarantee = "25%"  maximum = "50%"  default_for = {"*"} }
queue "research"    { guarantee = "75%" }
queue "research.ml" { guarantee = "cpus=8,memory=512M"  max_running_jobs = 2 }
"""
HALVES = 'queue "a" { guarantee = "50%" }\nqueue "b" { guarantee = "50%" }\n'
QUARTER = ("--cpus", "4", "--memory", "256M", "--class", "guaranteed")


@pytest.fixture
def tree(bare_cluster):
    bare_cluster.start_allocator(TREE)
    bare_cluster.add_agent()
    return bare_cluster


def output(cluster, *arguments, **options):
    done = cluster.cli(*arguments, **options)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def refusal(cluster, status, *arguments, **options):
    done = cluster.cli(*arguments, **options)
    assert (done.returncode, done.stdout) == (status, "")
    return done.stderr


def rows(text):
    """A table's cells, by the first of each row."""
    return {cells[0]: cells[1:] for cells in (re.split(r"  +", line.strip()) for line in text.splitlines())}


def counts(cluster, job):
    return {name: count for name, count in cluster.get(f"/v1/jobs/{job}")["counts"].items() if count}


def with_sublet(cluster):
    return {"PATH": f"{cluster.programs.bin}:{cluster.environment()['PATH']}"}


def test_queues_shows_the_tree_and_one_queue(tree):
    job = submit(tree, "sleep 600", *QUARTER, "--count", "3")
    wait_for(lambda: counts(tree, job) == {"guaranteed": 2, "pending": 1}, "two containers to start")
    assert rows(output(tree, "queues")) == {
        "QUEUE": ["GUARANTEE", "MAXIMUM", "ALLOCATED", "BORROWED", "LEVEL", "JOBS", "WAITING"],
        "batch": ["4 CPUs, 256 MiB", "8 CPUs, 512 MiB", "8 CPUs, 512 MiB", "-", "200%", "1", "1"],
        "research": ["12 CPUs, 768 MiB", "16 CPUs, 1 GiB", "-", "-", "0%", "0", "0"],
        "research.ml": ["8 CPUs, 512 MiB", "16 CPUs, 1 GiB", "-", "-", "0%", "0", "0"]}
    user = tree.get(f"/v1/jobs/{job}")["user"]
    assert rows(output(tree, "queues", "batch"))[user][:3] == ["1", "1", "8 CPUs, 512 MiB"]
    assert "max_running_jobs = 2" in output(tree, "queues", "research.ml")
    assert json.loads(output(tree, "queues", "--json"))["queues"] == tree.listing("queues")
    assert "nope" in refusal(tree, 1, "queues", "nope")
    assert "not a queue's name" in refusal(tree, 2, "queues", "../jobs")

    other = submit(tree, "true", "--queue", "research.ml")
    listed = rows(output(tree, "jobs", "--queue", "research.ml"))
    assert list(listed) == ["JOB", other] and listed[other][1] == "research.ml"


def test_headroom_counts_what_fits_on_the_labelled_nodes(tree):
    tree.add_agent("n2", "--label", "ssd", "--resource", "gpu=2", cpus=4, memory="512M")
    size = ("headroom", "-q", "research.ml", "--cpus", "1.5", "--memory", "128M")
    shown = rows(output(tree, *size))
    assert (shown["Headroom"][0], shown["Largest"][0], shown["Fits"][0]) == (
        "20 CPUs, 1.5 GiB, 2 gpu", "16 CPUs, 1 GiB", "10 containers")
    assert output(tree, *size, "--fits", "--require", "ssd") == "2\n"
    assert output(tree, *size, "--fits", "--resource", "gpu=2") == "1\n"
    answer = json.loads(output(tree, "headroom", "--json", "--user", "nobody"))
    assert (answer["queue"], answer["user"], answer["share"]) == ("batch", "nobody", 0.5)
    assert "--fits needs" in refusal(tree, 2, "headroom", "--fits")
    assert "research.ml" in refusal(tree, 1, "headroom", "--queue", "research")

    job = submit(tree, "true", "--require", "ssd")
    assert output(tree, "wait", job) == "" and rows(output(tree, "show", job))["Requires"] == ["ssd"]
    assert tree.get(f"/v1/jobs/{job}")["containers"][0]["node"] == "n2"
    assert "'tape'" in refusal(tree, 1, "submit", *SMALL, "--require", "ssd,tape", "true")
    assert "not a label" in refusal(tree, 2, "submit", "--require", "", "true")


def test_headroom_watch_prints_each_change(tree):
    watcher = tree.spawn_cli("headroom", "--watch", "--cpus", "4", "--memory", "256M")
    assert "headroom 8 CPUs, 512 MiB (50%)" in read_until(watcher.stdout, "fits 2\n")
    job = submit(tree, "sleep 600", *QUARTER)
    assert read_until(watcher.stdout, "fits 1\n").count("\n") == 1
    output(tree, "cancel", job)
    read_until(watcher.stdout, "fits 2\n")
    watcher.send_signal(signal.SIGINT)
    assert finish(watcher) == (-signal.SIGINT, "", "")


def test_why_gives_numbers_and_a_remedy(tree):
    first = submit(tree, "sleep 600", *QUARTER, "--count", "2")
    second = submit(tree, "true", *QUARTER)
    told = output(tree, "why", second)
    assert told.startswith(f"Job {second} waits to start.\n")
    assert "(queue_maximum)\n  Needed: 4 CPUs, 256 MiB. Available: 0 CPUs, 0 B.\n" in told
    assert "the maximum is raised" in told
    assert json.loads(output(tree, "why", "--json", second))["reasons"][0]["code"] == "queue_maximum"
    wait_for(lambda: "nothing of it waits" in output(tree, "why", first), "the first job to run")
    output(tree, "cancel", first)
    output(tree, "wait", second)
    assert "has succeeded" in output(tree, "why", second)
    assert "999" in refusal(tree, 1, "why", "999")


def test_a_bad_file_is_named_by_check_and_by_reload_and_changes_nothing(tree):
    before = output(tree, "queues")
    tree.config.write_text(HALVES + 'queue "c" { guarantee = "lots" }\n')
    for command in ["config", "check", tree.config], ["reload"]:
        assert re.search(f"{tree.config}:3: .*lots", refusal(tree, 1, *command))
    assert output(tree, "queues") == before

    job = submit(tree, "sleep 600")
    tree.config.write_text(HALVES)
    checked = output(tree, "config", "check", "--json", tree.config.name, env={"SUBLET_URL": "unix:none"})
    assert [queue["name"] for queue in json.loads(checked)["queues"]] == ["a", "b"]
    assert output(tree, "reload").startswith("reloaded: ")
    assert rows(output(tree, "queues"))["batch"][-1] == "draining"
    output(tree, "cancel", job)
    wait_for(lambda: list(rows(output(tree, "queues"))) == ["QUEUE", "a", "b"], "the queue to go")


def test_the_manuals_first_configuration_gives_the_tree_that_it_shows(bare_cluster):
    manual = (SOURCE / "docs/queues.md").read_text()
    bare_cluster.start_allocator(re.search(r"```\n(queue .*?)```", manual, re.S)[1])
    bare_cluster.add_agent(cpus=20, memory="20G")
    assert f"$ sublet queues\n{output(bare_cluster, 'queues')}```" in manual


def test_run_announces_a_demotion_and_the_promotion_after_it(bare_cluster):
    cluster = bare_cluster
    cluster.start_allocator(HALVES)
    cluster.add_agent()
    submit(cluster, "sleep 600", "-q", "a", "--cpus", "8", "--priority", "1")
    run = cluster.spawn_cli("run", "-q", "a", "--cpus", "8", "--memory", "32M", "sh", "-c",
                            "echo $$; until [ -e gate ]; do sleep 0.05; done")
    pid = int(read_until(run.stdout, "\n"))
    asker = submit(cluster, "sleep 600", "-q", "b", "--cpus", "8")
    assert f"job 2 was demoted for job {asker}: queue a has" in read_until(run.stderr, "as a borrower")
    output(cluster, "cancel", asker)
    read_until(run.stderr, "job 2 was promoted\n")
    assert alive(pid)
    (cluster.folder / "gate").touch()
    assert finish(run) == (0, "", "")


def test_a_master_in_shell_adds_and_releases_workers(tree):
    script = """
        set -e
        sublet containers add --count 2 --cpus 100 --memory 32M 2>/dev/null || echo too large
        sublet containers add -n 2 --env WORD=hello -- sh -c 'echo $WORD $SUBLET_INDEX; touch $SUBLET_INDEX
                                                              sleep 600'
        until [ -e 1 ] && [ -e 2 ]; do sleep 0.02; done
        sublet headroom --cpus 4 --memory 32M --fits
        sublet containers release 1 >/dev/null
        exit 7"""
    done = tree.cli("run", "--master", *SMALL, "sh", "-c", script, env=with_sublet(tree))
    assert (done.returncode, done.stdout, done.stderr) == (7, "too large\n1\n2\n1\n", "")
    assert counts(tree, 1) == {"failed": 1, "cancelled": 2}
    assert output(tree, "logs", "1") == done.stdout + "hello 1\nhello 2\n"
    assert refusal(tree, 1, "wait", "1") == "sublet: the master of job 1 exited with status 7\n"
    assert rows(output(tree, "show", "1"))["Master"] == ["container 0"]


def test_the_submitters_url_does_not_mislead_a_master(tree):
    """The submitter's is relative, so it would lead nowhere from the master's directory."""
    env = {**with_sublet(tree), "SUBLET_URL": "unix:allocator/sublet.sock"}
    script = 'sublet containers add false; until sublet show $SUBLET_JOB | grep -q "1 failed"; do :; done'
    assert output(tree, "run", "--master", *SMALL, "--cwd", "/", "sh", "-ec", script, env=env) == "1\n"
    assert output(tree, "wait", "1") == ""


def test_logs_reaches_a_worker_beyond_those_that_never_started(tree):
    job = submit(tree, "sleep 600", "--master", "--class", "guaranteed")
    inside = {"SUBLET_JOB": job}
    assert output(tree, "containers", "add", "-n", "2", "--cpus", "9", env=inside) == "1\n2\n"
    assert output(tree, "containers", "release", "--pending", env=inside) == "released 2 waiting containers\n"
    assert output(tree, "containers", "add", "--job", job, "sh", "-c", "echo late; >up; sleep 600") == "3\n"
    wait_for((tree.folder / "up").exists, "the worker to start")
    output(tree, "cancel", job)
    tree.cli("wait", job)
    assert tree.cli("logs", job).stdout == "late\n"


def test_containers_refuses_what_it_cannot_do(tree):
    job = submit(tree, "sleep 600")
    assert "--job" in refusal(tree, 2, "containers", "add")
    assert "master" in refusal(tree, 1, "containers", "add", "--job", job)
    assert "--pending" in refusal(tree, 2, "containers", "release", "--job", job)
    assert "index" in refusal(tree, 2, "containers", "release", "--job", job, "1", "x")
