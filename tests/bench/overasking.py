"""One fixed mix of real jobs that ask for more than they use, with lending off and then on.

Reports the time to finish them all, and how much longer the owners took.
It needs a quiet host, and about a minute.
"""
import contextlib
import os
import platform
import statistics
import sys
import time

from harness import Cluster, Programs, cgroups

CORES = len(os.sched_getaffinity(0))
LIMIT_S = 44  # For each of the two runs.
ROUNDS = 60
# Each job asks for half of the node, and spends this much of every 100 ms computing.
BUSY_MS = [25, 10, 40, 25, 10, 40, 25, 25]
MEMORY_MIB, USED_MIB = 1024, 32
JOB = """
import os, sys, time
rounds, busy, mib, workers = int(sys.argv[1]), int(sys.argv[2]) / 1000, int(sys.argv[3]), int(sys.argv[4])
held = b"x" * (mib << 20)
for _ in range(workers):
    if os.fork() == 0:
        for _ in range(rounds):
            until = time.process_time() + busy
            while time.process_time() < until:
                pass
            time.sleep(0.1 - busy)
        os._exit(0)
for _ in range(workers):
    os.wait()
"""


def run_mix(programs, lend):
    """Gives the time for all, the run times of the two that are owners from the start, and the evictions."""
    with contextlib.closing(Cluster(programs)) as cluster:
        cluster.start_allocator()
        cluster.add_agent("n1", "--lend", lend, cpus=CORES, memory=f"{2 * MEMORY_MIB}M")
        start = time.monotonic()
        jobs = [cluster.submit([sys.executable, "-Sc", JOB, ROUNDS, busy, USED_MIB, max(1, CORES // 2)],
                               cpus=CORES / 2, memory_mib=MEMORY_MIB) for busy in BUSY_MS]
        ends = []
        for job in jobs:
            while (end := cluster.get(f"{job.path}?wait=1"))["state"] in ("pending", "running"):
                if time.monotonic() - start > LIMIT_S:
                    sys.exit(f"with lending {lend}, the mix took over {LIMIT_S} s: is the host busy?")
            assert end["state"] == "succeeded", end
            ends.append(end)
        return (time.monotonic() - start, [end["finished_at"] - end["started_at"] for end in ends[:2]],
                cluster.status()["totals"]["evictions"])


def main():
    print(f"{CORES} cores, Linux {platform.release()}, isolation {cgroups.best_backend()}, "
          f"load {os.getloadavg()[0]:.2f}", flush=True)
    with contextlib.closing(Programs()) as programs:
        (off_s, alone, _), (on_s, beside, evictions) = [run_mix(programs, lend) for lend in ("off", "on")]
    print(f"{len(BUSY_MS)} jobs: {off_s:.1f} s with lending off, {on_s:.1f} s with it on "
          f"({off_s / on_s:.2f} times as fast), {evictions} evictions")
    print(f"owners: {statistics.mean(alone):.2f} s alone, {statistics.mean(beside):.2f} s beside borrowers "
          f"({sum(beside) / sum(alone) - 1:+.1%})")


if __name__ == "__main__":
    main()
