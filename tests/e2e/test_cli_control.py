"""The commands that change jobs, and those that choose them."""
import json
import os
import re

import pytest

from harness import wait_for
from harness.queues import token_of


@pytest.fixture
def node(bare_cluster):
    bare_cluster.start_allocator('queue "default" { guarantee = "50%" }\nqueue "b" { guarantee = "50%" }\n')
    bare_cluster.add_agent()
    return bare_cluster


def listed(cluster, *filters):
    return [job["id"] for job in json.loads(cluster.cli("jobs", "--json", *filters).stdout)["jobs"]]


def test_wait_names_the_items_that_failed_and_retry_runs_only_those(node):
    script = 'echo "$SUBLET_ITEM" >>ran; test "$SUBLET_ITEM" != "bad one" -o -e mended'
    job = node.submit(["sh", "-c", script], items=["good", "bad one", "fine"])
    done = node.cli("wait", job.id)
    assert done.returncode == 1 and f"sublet retry {job.id}" in done.stderr
    assert f"job {job.id} container 1 (bad one) exited with status 1" in done.stderr
    table = node.cli("show", job.id, "--state", "failed").stdout.split("\n\n")[1]
    assert re.fullmatch(r"INDEX +ITEM .*\n +1 +bad one +failed .*\n", table)
    (node.folder / "mended").touch()
    assert node.cli("retry", job.id).stdout == f"job {job.id} runs 1 of its 3 containers again\n"
    assert node.cli("wait", job.id).returncode == 0
    assert sorted((node.folder / "ran").read_text().splitlines()) == ["bad one", "bad one", "fine", "good"]
    assert node.cli("retry", job.id).returncode == 1


def test_a_held_job_is_updated_and_starts_when_released(node):
    first = node.owner()
    job = node.submit(["true"], after=[first.id])
    done = node.cli("hold", 999, job.id)
    assert (done.returncode, done.stdout) == (1, f"job {job.id} is held\n") and "999" in done.stderr
    first.finish()
    assert re.search(rf"{job.id} .* held +1 pending", node.cli("jobs").stdout)
    done = node.cli("update", job.id, "--priority", "-3", "--queue", "b", "--time", "1h30m")
    assert done.stdout == f"job {job.id} is in queue b, with priority -3 and a time limit of 1h30m\n"
    assert job.get()["time_limit_s"] == 5400
    assert node.cli("update", job.id, "--time", "none").stdout.endswith("priority -3 and no time limit\n")
    assert node.cli("update", job.id).returncode == node.cli("update", job.id, "--time", "5").returncode == 2
    assert job.get()["state"] == "pending"
    assert node.cli("release", job.id).returncode == node.cli("wait", job.id).returncode == 0


def test_a_shorter_limit_ends_a_running_job(node):
    job = node.owner()
    assert node.cli("update", job.id, "--time", "1s").returncode == 0
    done = node.cli("wait", job.id)
    assert done.returncode == 1
    assert done.stderr.startswith(f"sublet: job {job.id} reached its time limit of 1s")


def test_a_signal_reaches_all_containers_or_one(node):
    script = ("trap 'touch usr1.$SUBLET_INDEX' USR1; trap 'touch usr2.$SUBLET_INDEX' USR2; "
              "touch ready.$SUBLET_INDEX; while :; do sleep 0.05; done")
    job = node.submit(["sh", "-c", script], count=2)

    def marks(name):
        return sorted(path.suffix for path in node.folder.glob(f"{name}.*"))

    wait_for(lambda: len(marks("ready")) == job.get()["counts"]["guaranteed"] == 2, "the traps")
    for index in 0, 1:
        job.wait_container(index, state="running")
    assert node.cli("signal", "sigusr2", job.id, "--index", 1).returncode == 0
    assert node.cli("signal", job.id, "USR1").stdout == f"signalled 2 containers of job {job.id}\n"
    wait_for(lambda: (marks("usr1"), marks("usr2")) == ([".0", ".1"], [".1"]), "the signals")
    for wrong in [job.id], [job.id, "9"], [job.id, "NOSUCH"]:
        assert node.cli("signal", *wrong).returncode == 2
    assert node.cli("signal", "--signal", 9, job.id).returncode == 0
    assert job.wait()["counts"]["failed"] == 2


def test_cancel_takes_the_filters_of_jobs(node):
    running = node.owner(name="fit-1").id
    one, two, other = (node.submit(["true"], name=name, queue=queue, held=True).id
                       for name, queue in (("fit-2", "default"), ("fit-3", "b"), ("plot & more", "b")))
    assert listed(node, "--name", "fit-*") == [running, one, two]
    assert listed(node, "--name", "plot & more") == [other]
    assert listed(node, "--queue", "b", "--state", "Pending") == [two, other]
    for wrong in [], ["--name", ""], [one, "--queue", "default"]:
        assert node.cli("cancel", *wrong).returncode == 2
    done = node.cli("cancel", "--name", "fit-?", "--state", "pending")
    assert done.stdout == f"cancelled job {one}\ncancelled job {two}\n"
    assert listed(node, "--state", "pending,running") == [running, other]
    done = node.cli("cancel", "--user", "nobody-at-all")
    assert (done.returncode, done.stdout) == (0, "") and "no unfinished job matches" in done.stderr


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to have a second user")
def test_a_filter_cancels_no_job_of_another_user(node):
    job = node.submit(["true"], held=True)
    done = node.cli("cancel", "--queue", "default", env={"SUBLET_TOKEN": token_of(node, "nobody")})
    assert done.returncode == 1 and "left alone 1 job" in done.stderr and job.get()["state"] == "pending"
