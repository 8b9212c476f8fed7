"""What a large cluster costs its allocator, and how that cost grows. Exits with 1 if a target is missed.

It runs in a network namespace of its own, so it needs root, or `unshare -r`.
"""
import argparse
import contextlib
import ctypes
import json
import os
import platform
import sys
import threading
import time
from pathlib import Path

from harness import Cluster, Programs, wait_for
from harness.fleet import Connection, Fleet, sleeper, submit_many
from harness.network import Namespace, obstacle

OWNERS, BORROWERS = 16, 4  # On each node.
FOR_EVER_S, SHORT_S = 10**7, 2
NODES_PER_SHORT_JOB = 100  # For so many nodes, one short job is submitted each second.
STATUS_PAUSE_S = 0.01
LONG_PATIENCE_S = 600
IPV4 = Path("/proc/sys/net/ipv4")
CONFIG = """
keep_jobs_count = 10000000
queue "default" {
    guarantee = "100%"
    max_jobs_per_user = 10000000
}
"""


def row(name, what, value, unit, most=None, aim=None):
    return {"name": name, "what": what, "value": round(value, 3), "unit": unit, "most": most, "aim": aim,
            "met": most is None or value <= most}


def cpu_seconds(pid):
    """Of all its threads, in user space and in the kernel."""
    clock = ctypes.c_int()
    assert ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)) == 0
    return time.clock_gettime(clock.value)


def memory_mib(pid, field="VmRSS"):
    return int(Path(f"/proc/{pid}/status").read_text().split(f"{field}:")[1].split()[0]) / 1024


def running(cluster):
    status = cluster.status()
    return status["guaranteed"]["containers"] + status["opportunistic"]["containers"]


def wait_long(condition, what):
    wait_for(condition, what, LONG_PATIENCE_S, poll_s=0.1)


@contextlib.contextmanager
def new_cluster(programs):
    with contextlib.closing(Cluster(programs)) as cluster:
        # Otherwise an agent that dials while the allocator is down may be given that port, and reach itself.
        (IPV4 / "ip_local_reserved_ports").write_text(f"{cluster.link_port},{cluster.http_port}")
        cluster.start_allocator(CONFIG)
        yield cluster


@contextlib.contextmanager
def short_jobs(cluster, per_second, seconds):
    """Submits them at a steady rate meanwhile, without waiting for each answer. Gives their statuses."""
    done = threading.Event()
    connections = [Connection(cluster, "POST", "/v1/jobs", sleeper(seconds, "flexible")) for _ in range(16)]
    statuses = []

    def submit():
        start, sent = time.monotonic(), 0
        while not done.wait(start + sent / per_second - time.monotonic()):
            connection = connections[sent % len(connections)]
            if sent >= len(connections):
                statuses.append(connection.receive()[0])
            connection.send()
            sent += 1
        statuses.extend(connection.receive()[0] for connection in connections[:sent])

    thread = threading.Thread(target=submit)
    thread.start()
    try:
        yield statuses
    finally:
        done.set()
        thread.join()
        for connection in connections:
            connection.close()
    assert set(statuses) <= {201, 503}, f"submissions were answered with {set(statuses)}"


def fill(cluster, fleet, per_job):
    fleet.wait_until_joined(LONG_PATIENCE_S)
    total = 0
    for class_, per_node, cpus in ("guaranteed", OWNERS, 2), ("opportunistic", BORROWERS, 1):
        jobs = fleet.size * per_node // per_job
        submit_many(cluster, sleeper(FOR_EVER_S, class_, cpus, 2048 * cpus, count=per_job), jobs)
        total += jobs * per_job
        wait_long(lambda: running(cluster) == total, f"the {class_} containers to run")
    return total


def steady_cost(cluster, fleet, seconds):
    """The allocator's share of a core, the generator's, and the tally's growth in a second."""
    pids = cluster.allocator.pid, fleet.process.pid
    start, spent, before = time.monotonic(), list(map(cpu_seconds, pids)), fleet.tally()
    time.sleep(seconds)
    after, seconds = fleet.tally(), time.monotonic() - start
    assert after["welcomes"] == before["welcomes"], "agents lost their sessions: is the host busy?"
    return (*((cpu_seconds(pid) - earlier) / seconds for pid, earlier in zip(pids, spent)),
            {name: (after[name] - before[name]) / seconds for name in after})


def status_times_ms(cluster, seconds):
    times, until = [], time.monotonic() + seconds
    with contextlib.closing(Connection(cluster, "GET", "/v1/status")) as connection:
        while time.monotonic() < until:
            start = time.perf_counter()
            connection.send()
            assert connection.receive()[0] == 200
            times.append((time.perf_counter() - start) * 1000)
            time.sleep(STATUS_PAUSE_S)
    return sorted(times)


def restart_seconds(cluster, fleet, containers):
    """From SIGKILL until every agent has been welcomed, which follows the commit of its reconciliation."""
    wait_long(lambda: running(cluster) == containers and not cluster.status()["pending"]["containers"],
              "the short jobs to end")
    before, start = fleet.tally(), time.monotonic()
    cluster.allocator.kill()
    cluster.start_allocator()
    wait_long(lambda: (now := fleet.tally())["welcomed"] == fleet.size
              and now["welcomes"] >= before["welcomes"] + fleet.size, "every node to be reconciled")
    seconds, after = time.monotonic() - start, fleet.tally()
    assert (after["starts"], after["stops"]) == (before["starts"], 0), "containers were disturbed"
    assert running(cluster) == containers and cluster.status()["silent_nodes"] == 0
    assert not cluster.status()["node_counts"]["lost"]
    return seconds


def measure_fleet(programs, nodes, options):
    with new_cluster(programs) as cluster, contextlib.closing(Fleet(cluster, nodes)) as fleet:
        containers = fill(cluster, fleet, options.per_job)
        short_s = min(SHORT_S, options.seconds / 4)
        time.sleep(2 * short_s)  # For reports to settle.
        quiet_share, _, quiet = steady_cost(cluster, fleet, max(1.2, options.seconds / 2))
        report_us = 1e6 * quiet_share / max(1, quiet["reports"])
        with short_jobs(cluster, max(4, nodes / NODES_PER_SHORT_JOB), short_s) as statuses:
            time.sleep(short_s)
            share, generator_share, busy = steady_cost(cluster, fleet, options.seconds)
            loop = cluster.status()["loop"]
            times = status_times_ms(cluster, options.seconds)
        peak_mib = memory_mib(cluster.allocator.pid, "VmHWM")
        restart_s = restart_seconds(cluster, fleet, containers)
        restart_cpu_ms = 1000 * cpu_seconds(cluster.allocator.pid) / nodes
        job_ms = 1000 * (share - quiet_share) / max(1, busy["ends"])
        peak_mib = max(peak_mib, memory_mib(cluster.allocator.pid, "VmHWM"))
    return [
        row("nodes", "nodes", nodes, ""),
        row("containers", "containers running", containers, ""),
        row("reports", "reports a second", busy["reports"], ""),
        # A generator that falls behind would make the allocator look cheap.
        row("unsent", "reports short of one a second for each node",
            100 * max(0, 1 - busy["reports"] / nodes), "%", 5),
        row("jobs", "jobs that start and end in a second", busy["ends"], ""),
        row("refused", "submissions refused for overload", statuses.count(503), "", 0),
        row("cpu", "allocator's CPU", 100 * share, "% of a core", 60, 35),
        row("memory", "allocator's peak memory", peak_mib, "MiB", 300),
        row("status_p50", "GET /v1/status, median", times[len(times) // 2], "ms"),
        row("status_p99", "GET /v1/status, p99", times[len(times) * 99 // 100], "ms", 5, 1),
        row("restart", "restart until every node is reconciled", restart_s, "s", 30, 10),
        row("report_cost", "CPU for a report, while no job starts", report_us, "us"),
        row("job_cost", "CPU for a job, on top of that", job_ms, "ms"),
        row("restart_cost", "CPU of the restart, for a node", restart_cpu_ms, "ms"),
        row("loop_lag", "longest loop lag", loop["lag_ms"], "ms"),
        row("pass", "longest scheduling pass", loop["longest_pass_ms"], "ms"),
        row("generator_cpu", "generator's CPU", 100 * generator_share, "% of a core"),
    ]


def measure_jobs(programs, jobs, probes):
    """Memory, and CPU for a job from submission to end: while `jobs` others wait, and once they have run."""
    body, costs = sleeper(0), {}
    with new_cluster(programs) as cluster:
        submit_many(cluster, body, jobs)
        waiting_mib, spent = memory_mib(cluster.allocator.pid), cpu_seconds(cluster.allocator.pid)
        submit_many(cluster, body, probes)
        submitting_s = (cpu_seconds(cluster.allocator.pid) - spent) / probes
        spent = cpu_seconds(cluster.allocator.pid)
        with contextlib.closing(Fleet(cluster, 2)) as fleet:
            wait_for(lambda: fleet.tally()["ends"] >= probes, "the first jobs to end", LONG_PATIENCE_S)
            running_s = (cpu_seconds(cluster.allocator.pid) - spent) / fleet.tally()["ends"]
            costs["waiting"] = waiting_mib, 1e6 * (submitting_s + running_s)
            wait_long(lambda: fleet.tally()["ends"] == jobs + probes, "every job to end")

            # The memory that they took while waiting is free, but still the process's.
            cluster.allocator.stop()
            cluster.start_allocator()
            wait_long(lambda: fleet.tally()["welcomes"] == 2 * fleet.size, "the agents to return")
            spent = cpu_seconds(cluster.allocator.pid)
            submit_many(cluster, body, probes)
            wait_long(lambda: fleet.tally()["ends"] == jobs + 2 * probes, "the last jobs to end")
            costs["finished"] = (memory_mib(cluster.allocator.pid),
                                 1e6 * (cpu_seconds(cluster.allocator.pid) - spent) / probes)
    return costs


def growth_rows(name, what, event, small, large):
    """`small` and `large` are pairs of MiB and microseconds."""
    return [row(f"{name}_memory", f"ten times the {what}: memory, {small[0]:.0f} to {large[0]:.0f} MiB",
                large[0] / small[0], "times", 10),
            row(f"{name}_time", f"ten times the {what}: CPU for {event}, {small[1]:.0f} to {large[1]:.0f} us",
                large[1] / small[1], "times", 2)]


def measure(programs, options):
    rows = []
    if options.only != "jobs":
        rows += measure_fleet(programs, options.nodes, options)
    if not options.only:
        small, large = ([entry["value"] for entry in table if entry["name"] in ("memory", "report_cost")]
                        for table in (measure_fleet(programs, options.nodes // 10, options), rows))
        rows += growth_rows("nodes", "nodes", "a report", small, large)
    if options.only != "fleet":
        small, large = (measure_jobs(programs, jobs, options.jobs // 20)
                        for jobs in (options.jobs // 10, options.jobs))
        for state in small:
            rows += growth_rows(state, f"{state} jobs", "a job", small[state], large[state])
    return rows


def show(entry):
    value = f"{entry['value']:,.0f}" if entry["value"] >= 100 else f"{entry['value']:.3g}"
    verdict = "met" if entry["met"] else "MISSED"
    target = "" if entry["most"] is None else f"at most {entry['most']}: {verdict}"
    aim = f", aim {entry['aim']}" if entry["aim"] else ""
    print(f"{entry['what']:62} {value:>8} {entry['unit']:12} {target}{aim}".rstrip())


def parse_arguments():
    parser = argparse.ArgumentParser(prog="fleet", description=__doc__)
    parser.add_argument("--nodes", type=int, default=10000, help="the larger fleet (default: %(default)s)")
    parser.add_argument("--per-job", type=int, default=20,
                        help="containers in each long job (default: %(default)s)")
    parser.add_argument("--jobs", type=int, default=100000,
                        help="the larger number of waiting and finished jobs (default: %(default)s)")
    parser.add_argument("--seconds", type=float, default=20, help="for each figure (default: %(default)s)")
    parser.add_argument("--only", choices=["fleet", "jobs"], help="the larger fleet alone, or the jobs alone")
    parser.add_argument("--json", type=Path, metavar="FILE", help="write the JSON there, not after the table")
    options = parser.parse_args()
    if options.nodes < 10 or options.jobs < 20 or options.per_job < 1 or options.seconds <= 0:
        parser.error("give at least 10 nodes, 20 jobs, one container in a job, and some seconds")
    return options


def main():
    options = parse_arguments()
    if obstacle():
        sys.exit(f"fleet: {obstacle()}")
    cores = len(os.sched_getaffinity(0))
    machine = f"{cores} cores, Linux {platform.release()}, load {os.getloadavg()[0]:.2f}"
    print(machine, flush=True)
    with contextlib.closing(Namespace()) as namespace, namespace.inside(), \
            contextlib.closing(Programs()) as programs:
        (IPV4 / "ip_local_port_range").write_text("1024 65535")
        rows = measure(programs, options)
    for entry in rows:
        show(entry)
    document = json.dumps({"machine": machine, "rows": rows})
    if options.json:
        options.json.write_text(document + "\n")
    else:
        print(document)
    return not all(entry["met"] for entry in rows)


if __name__ == "__main__":
    sys.exit(main())
