"""The allocator's CPU time for a durable submission over HTTP, and for a job's end, as its history grows.

It needs `ab`, from apache2-utils. The rates need a quiet host; the CPU times hardly do.
"""
import contextlib
import json
import re
import subprocess
from pathlib import Path

from harness import Cluster, Programs

SAMPLE, CLIENTS = 4000, 16
KEPT = 10_000, 100_000


def cpu_us(pid):
    paths = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(path.read_text().split()[0]) for path in paths) / 1e3


def post(cluster, count, clients, **fields):
    """Gives the rate, and the allocator's CPU time for each."""
    body = cluster.folder / "job.json"
    body.write_text(json.dumps({"command": ["true"], **fields}))
    before = cpu_us(cluster.allocator.pid)
    report = subprocess.run(["ab", "-q", "-k", "-l", "-n", str(count), "-c", str(clients), "-p", body, "-H",
                             f"Authorization: Bearer {cluster.token}", f"{cluster.url}/v1/jobs"],
                            check=True, capture_output=True, text=True).stdout
    assert re.search(r"Failed requests: +0\n", report) and "Non-2xx" not in report, report
    rate = float(re.search(r"Requests per second: +([\d.]+)", report)[1])
    return rate, (cpu_us(cluster.allocator.pid) - before) / count


def measure(cluster, kept):
    """A job that waits for a cancelled one finishes at once, with no node."""
    cancelled = cluster.submit(["true"])
    cancelled.cancel()
    post(cluster, kept - SAMPLE, 256, after=[cancelled.id])
    ended = post(cluster, SAMPLE, CLIENTS, after=[cancelled.id])
    held = post(cluster, SAMPLE, CLIENTS, held=True)
    print(f"{kept:>13,} {held[0]:>13,.0f} {held[1]:>11.0f} {ended[1]:>19.0f}", flush=True)


def main():
    print("finished jobs submissions/s CPU us each with its end, CPU us")
    with contextlib.closing(Programs()) as programs:
        for kept in KEPT:
            with contextlib.closing(Cluster(programs)) as cluster:
                cluster.start_allocator()
                measure(cluster, kept)


if __name__ == "__main__":
    main()
