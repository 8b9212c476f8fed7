"""Seeing the gain before any job is at stake: sublet replay, watching, and the agent's records."""
import csv
import http.server
import json
import math
import random
import subprocess
import sys
import threading
import urllib.parse
from pathlib import Path

import pytest

from harness import PATIENCE_S, wait_for
from harness.processes import BUILD

HEADER = "time,node,cpu_capacity,cpu_used,memory_capacity,memory_used\n"


def made_up_rows(hours, nodes=("a", "b"), interval_s=300):
    draw = random.Random(7)
    return [f"{time},{node},8,{2 + math.sin(time / 13751) + min(4, draw.expovariate(4)):.3f},{32 << 30},"
            f"{(8 << 30) + draw.randrange(4 << 30)}\n"
            for time in range(0, hours * 3600, interval_s) for node in nodes if draw.random() < 0.95]


@pytest.fixture
def replay(programs, tmp_path):
    def run(rows, *flags):
        (tmp_path / "trace.csv").write_text(HEADER + "".join(rows))
        return subprocess.run([programs.bin / "sublet", "replay", "trace.csv", *flags], cwd=tmp_path,
                              text=True, capture_output=True, timeout=PATIENCE_S)
    return run


@pytest.fixture
def series(replay, tmp_path):
    def run(rows):
        assert replay(rows, "--series", "out.csv").returncode == 0
        return (tmp_path / "out.csv").read_text().splitlines()
    return run


@pytest.mark.parametrize("hours, interval_s", [(60, 300), (3, 1)])
def test_a_prefix_of_a_trace_gives_a_prefix_of_the_series(series, hours, interval_s):
    rows = made_up_rows(hours, interval_s=interval_s)
    whole = series(rows)
    assert whole[0] == "time,node,cpu_lendable,memory_lendable"
    assert [line.split(",")[:2] for line in whole[1:]] == [row.split(",")[:2] for row in rows]
    assert len({line.split(",")[2] for line in whole}) > len(rows) / 10
    for count in 1, 2, 25, len(rows) // 2, len(rows) - 1:
        assert series(rows[:count]) == whole[:count + 1]


def test_unsorted_rows_get_the_same_offers_in_their_own_order(series):
    rows = made_up_rows(10)
    assert series(rows[::-1])[1:] == series(rows)[:0:-1]


def test_the_summary_agrees_with_the_series(replay, series):
    rows = made_up_rows(100, nodes=["a"])
    points = [(int(row.split(",")[0]), float(row.split(",")[3]), float(line.split(",")[2]))
              for row, line in zip(rows, series(rows)[1:])]
    judged = [(offer, max(used for then, used, _ in points[i:i + 13] if then <= time + 3600))
              for i, (time, _, offer) in enumerate(points)
              if points[0][0] + 7200 <= time < points[-1][0] - 3600]
    misses = sum(offer > 0 and offer + peak > 8 for offer, peak in judged)
    cpu = json.loads(replay(rows, "--json").stdout)["cpu"]
    cores = sum(offer for offer, _ in judged) / len(judged)
    assert misses > 0
    assert cpu["sublet"] == pytest.approx(
        {"cores": cores, "share": cores / 8, "miss_rate": misses / len(judged)}, abs=1e-5)
    assert cpu["oracle"]["cores"] == pytest.approx(sum(8 - p for _, p in judged) / len(judged), abs=1e-5)
    text = replay(rows).stdout
    assert f"{cores:.1f}" in text and "GiB" in text and "  0% |#####" in text


def test_names_stay_text(replay, series):
    rows = ['0,"=1+1,""x""",8,1,8,1\n', *made_up_rows(100, nodes=["\x1b[2J"])]
    assert list(csv.reader(series(rows)))[1][1] == '\'=1+1,"x"'
    assert "\\x1b[2J" in replay(rows).stdout


def test_bad_input_is_refused_and_nothing_is_overwritten(replay, tmp_path):
    rows = made_up_rows(1)
    for flags, status, cause in ((["--risk", "1"], 2, "--risk"), (["--risk", "80%"], 2, "at most 50%"),
                                 (["--series", "./trace.csv"], 1, "would overwrite"),
                                 (["--series", "/dev/full"], 1, "No space")):
        result = replay(rows, *flags)
        assert (result.returncode, result.stdout) == (status, "") and cause in result.stderr
        assert (tmp_path / "trace.csv").read_text() == HEADER + "".join(rows)
    assert "trace.csv: line 2: cpu_used" in replay(["0,a,8,x,8,1\n"], "--series", "out.csv").stderr
    assert not (tmp_path / "out.csv").exists()


def test_long_input_shows_progress(replay):
    result = replay(["0,a,8,1,8,1\n"] * 1_000_000, "--json")
    assert "read 1 million rows" in result.stderr
    assert json.loads(result.stdout)["cpu"]["sublet"]["miss_rate"] is None


class Prometheus(http.server.BaseHTTPRequestHandler):
    """One idle host, whose CPU use has no value at the start of each day."""

    def do_GET(self):
        terms = dict(urllib.parse.parse_qsl(urllib.parse.urlsplit(self.path).query))
        moments = range(int(terms["start"]), int(terms["end"]) + 1, int(terms["step"]))
        used = " - " in terms["query"]
        values = [[moment, "1" if used else "8"] for moment in moments]
        values[0][1] = "NaN" if "rate(" in terms["query"] else values[0][1]
        self.send_response(200)
        self.end_headers()
        result = [{"metric": {"instance": "h:9100"}, "values": values}]
        self.wfile.write(json.dumps({"data": {"result": result}}).encode())


def test_the_prometheus_example_makes_a_trace(replay):
    script = Path(__file__).parents[2] / "docs/examples/prometheus_trace.py"
    with http.server.HTTPServer(("127.0.0.1", 0), Prometheus) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        text = subprocess.check_output([sys.executable, script, url, "--days=2"], text=True, env={})
        server.shutdown()
    result = json.loads(replay(text, "--json").stdout)
    assert (result["rows"], result["cpu"]["used"]["cores"]) == (2 * 287, 1)


def test_both_cores_harvest_with_little_loss_in_a_closed_loop():
    rows = [f"{time},{node},8,2,{32 << 30},{(24 if (node, time // 3600) == ('a', 6) else 6) << 30}\n"
            for time in range(0, 9 * 3600, 300) for node in "ab"]
    result = subprocess.run([BUILD / "tests/bench/bench_closed_loop", "2", "8"], text=True,
                            capture_output=True, input=HEADER + "".join(rows))
    assert result.returncode == 0, result.stdout + result.stderr
    assert int(result.stdout.splitlines()[3].split()[4]) > 0, "the owner's growth evicts"


def test_a_watching_node_lends_nothing_and_says_what_it_could_have(cluster):
    assert cluster.status()["watch"] is None
    agent = cluster.add_agent("n1", "--lend", "watch", "--risk", "0.25%")
    job = cluster.workload("opportunistic")
    watch = wait_for(lambda: (w := cluster.status()["watch"])["watched_seconds"] >= 2 and w, "some watching")
    assert watch["nodes"] == 1 and 8 <= watch["mean_lendable"]["cpus"] <= 16
    assert watch["harvestable_cpu_seconds"] == pytest.approx(
        watch["mean_lendable"]["cpus"] * watch["watched_seconds"], rel=0.01)
    assert job.get()["state"] == "pending" and cluster.status()["lendable"]["cpus"] == 0
    assert "1 node could have lent" in cluster.cli("status").stdout
    assert cluster.node()["risk"] == 0.0025

    agent.stop()
    wait_for(lambda: not cluster.node()["connected"], "the agent to leave")
    before = cluster.node()["watch"]["watched_seconds"]
    agent.start()
    after = wait_for(lambda: (s := cluster.node()["watch"]["watched_seconds"]) != before and [s], "a report")
    assert after[0] > before


def test_a_miss_is_reported_and_survives_a_restart(cluster):
    trace = cluster.folder / "use.csv"
    agent = cluster.add_agent("n1", "--trace", trace, "--trace-interval", "1s")
    process = cluster.owner(cpus=16, memory_mib=1024).process()
    assert cluster.node()["miss_rate"]["memory"] is None
    wait_for(lambda: trace.exists() and int(trace.read_text().split(",")[-1]) > 0, "the owner to be recorded")
    process.ask("grow 400")
    wait_for(lambda: cluster.node()["miss_rate"]["memory"] == 1, "the miss to be reported")
    shown = cluster.cli("nodes").stdout
    assert shown.endswith(" 1 of 1\n") and "100.00%" not in shown
    wait_for(lambda: int(trace.read_text().split(",")[-1]) >= 400 << 20, "the growth to be recorded")
    agent.stop()
    cluster.allocator.stop()
    cluster.start_allocator()
    agent.start()
    wait_for(lambda: cluster.node()["miss_rate"]["memory"] == 1, "the miss to be remembered")
    assert json.loads(cluster.cli("replay", trace, "--json").stdout)["memory"]["used"]["share"] > 0


def test_a_damaged_history_is_dropped_and_a_newer_one_left_alone(cluster):
    agent = cluster.add_agent()
    agent.stop()
    path = cluster.folder / "agent-n1/history"
    whole = path.read_bytes()
    newer = whole.replace(b"history 1", b"history 2")
    path.write_bytes(newer)
    agent.start()
    assert agent.wait() != 0 and "is of version 2" in agent.log and path.read_bytes() == newer
    path.write_bytes(whole[:99] + bytes([whole[99] ^ 1]) + whole[100:])
    agent.start()
    wait_for(lambda: "starts afresh" in agent.log and cluster.node()["connected"], "a fresh start")
