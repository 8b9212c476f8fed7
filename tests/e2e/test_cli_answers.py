"""What `show`, `why`, `top` and `report` say."""
import csv
import io
import json
import re

import pytest


@pytest.fixture
def node(cluster):
    cluster.add_agent()
    return cluster


def facts(cluster, job):
    head = cluster.cli("show", job.id).stdout.split("\n\n")[0]
    return dict(re.split(r"  +", line, maxsplit=1) for line in head.splitlines())


def test_show_gives_a_finished_jobs_peak_memory_and_cpu_time(node):
    job = node.owner(memory_mib=128)
    job.process().ask("grow 60")
    job.finish()
    shown = facts(node, job)
    assert 60 <= float(re.fullmatch(r"([\d.]+) MiB of 128 MiB", shown["Peak memory"])[1]) < 80
    assert re.fullmatch(r"[1-9]\d*m?s", shown["CPU time"])


def test_show_gives_the_terms_and_the_script(node):
    first = node.submit(["true"], held=True)
    script = "#!/bin/sh\n\techo $1\n"
    job = node.submit(["an argument"], script=script, array="5", after_any=[first.id], retries=2,
                      nodes=["n1"], time_limit_s=90, warn_signal="USR1", grace_s=20, output="out-%a")
    assert facts(node, job).items() >= {
        "Array": "5", "After end of": first.id, "Retries": "2, the first after 2s", "Only on": "n1",
        "Time limit": "1m30s", "Warning signal": "USR1", "Grace time": "20s", "Output file": "out-%a",
        "Arguments": "'an argument'"}.items()
    assert node.cli("show", job.id, "--script").stdout == script
    assert node.cli("show", first.id, "--script").returncode == 1


def test_why_covers_holds_dependencies_parallel_limits_and_retries(node):
    held = node.submit(["true"], held=True)
    dependent = node.submit(["true"], after=[held.id])
    limited = node.workload("guaranteed", count=2, max_parallel=1)
    limited.running_as("guaranteed")
    resting = node.submit(["false"], retries=1, retry_delay_s=200)
    resting.wait_container(state="pending", reason="exited")
    for job, code in ((held, "held"), (dependent, "dependency"), (limited, "max_parallel"),
                      (resting, "retry_delay")):
        reason = node.get(f"{job.path}/why")["reasons"][0]
        assert f"({code})\n  {reason['remedy']}\n" in node.cli("why", job.id).stdout
    held.cancel()
    cause = dependent.wait()["message"]
    assert f"* {cause} (dependency_failed)" in node.cli("why", dependent.id).stdout
    done = node.cli("wait", dependent.id)
    assert (done.returncode, done.stderr) == (1, f"sublet: job {dependent.id} was cancelled: {cause}\n")


def test_top_prints_one_picture_off_a_terminal(node):
    node.owner(cpus=8, memory_mib=256)
    borrower = node.borrower("opportunistic", cpus=4, name="lodger")
    shown = node.cli("top").stdout
    assert re.search(r"CPUs +16 +booked +#{6}\.{6} +50% .* lent +25%\n", shown)
    assert re.search(r"\nn1 +ready +50% +\d+% +\d+% +25% ", shown)
    assert re.search(r"\ndefault +16 CPUs, 1 GiB +8 CPUs, 256 MiB +4 CPUs, 32 MiB +2 +0\n", shown)
    assert re.search(rf"\n +{borrower.id} .* 1 +4 CPUs, 32 MiB .* lodger\n$", shown)
    assert [job["id"] for job in json.loads(node.cli("top", "--json").stdout)["borrowers"]] == [borrower.id]


def test_a_report_is_the_same_in_each_form_and_names_stay_text(node):
    assert "no attempt ended" in node.cli("report").stderr
    names = ["=1+1", "@sum", " -2", 'a;=b, "c"', "plain"]
    for job in [node.submit(["true"], name=name) for name in [*names, "plain"]]:
        job.wait()
    by_name = ["report", "--by", "name"]
    rows = {row["key"]: row for row in json.loads(node.cli(*by_name, "--json").stdout)["rows"]}
    cells = {row["name"]: row for row in csv.DictReader(io.StringIO(node.cli(*by_name, "--csv").stdout))}
    assert set(cells) == {"'=1+1", "'@sum", "' -2", 'a;=b, "c"', "plain"} and set(rows) == set(names)
    numbers = {key: value for key, value in rows["plain"].items() if key not in ("key", "suggestion")}
    assert {key: float(cells["plain"][key]) for key in numbers} == numbers and numbers["jobs"] == 2
    table = node.cli(*by_name).stdout
    assert re.search(r"\nplain +2 ", table) and re.search(r"\nTotal +6 .* 32 MiB ", table)
    assert re.search(r"\ndefault +2 ", node.cli("report", "--by", "queue", "--name", "pl*").stdout)
    assert "no attempt ended" in node.cli("report", "--since", "yesterday", "--until", "1h").stderr
    assert node.cli("report", "--since", "01/02/2027").returncode == 2


def test_the_request_that_a_report_suggests_can_be_submitted_and_is_enough(node):
    job = node.owner(cpus=8, memory_mib=1024, name="greedy")
    job.process().ask("grow 60")
    job.finish()
    advice = re.search(rf"greedy \(job {job.id}\) asked for 8 CPUs, 1 GiB\. Try (--cpus .* --memory 128M)\n",
                       node.cli("report").stdout)
    (row,) = csv.DictReader(io.StringIO(node.cli("report", "--csv").stdout))
    assert (row["suggested_for"], row["suggested_memory_mib"]) == (job.id, "128")
    assert float(row["suggested_cpus"]) == float(advice[1].split()[1]) < 2
    board = node.switchboard()
    again = node.cli("submit", *advice[1].split(), node.programs.workload, board.path).stdout.strip()
    board.process().ask("grow 60")
    board.process().tell("exit 0")
    assert node.cli("wait", again).returncode == 0
