"""What spinning borrowers cost owners and outside processes, and how much idle CPU they get.

Each repetition starts a new cluster and takes every figure beside its own baseline. It needs a quiet host.
"""
import argparse
import contextlib
import os
import platform
import statistics
import subprocess
import sys
import time

from harness import Cluster, Programs, cgroups

CORES = len(os.sched_getaffinity(0))
PROBE_REQUESTS = 1000
WAKE_S = 5


@contextlib.contextmanager
def spinning(processes, threads):
    for process in processes:
        process.ask(f"spin {threads}")
    yield
    for process in processes:
        process.ask("spin 0")


def cores_used(processes, after_s, for_s):
    time.sleep(after_s)
    start, before = time.monotonic(), sum(p.cpu_seconds() for p in processes)
    time.sleep(for_s)
    return (sum(p.cpu_seconds() for p in processes) - before) / (time.monotonic() - start)


def idle_share(owner, borrowers, outsider):
    with spinning([outsider], CORES):
        alone = cores_used([outsider], 0.5, 3)
    with spinning(borrowers, 2):
        return alone, cores_used(borrowers, 2, 3)


def owner_latency(owner, borrowers, outsider):
    alone = owner.ask(f"probe {PROBE_REQUESTS}")
    with spinning(borrowers, 2):
        return 1000 * alone, 1000 * owner.ask(f"probe {PROBE_REQUESTS}")


def outsider_share(owner, borrowers, outsider):
    def in_its_last_second():
        with spinning([outsider], CORES):
            return cores_used([outsider], WAKE_S - 1, 1)

    alone = in_its_last_second()
    with spinning(borrowers, 2):
        time.sleep(WAKE_S)  # The outsider has slept a while, and the borrowers have the host.
        return alone, in_its_last_second()


# Each gives a baseline and the same figure with borrowers. The bounds are on their ratio.
MEASUREMENTS = [
    (idle_share, "borrowers' cores on an idle owner", 0.9, None),
    (owner_latency, "owner's p99 of a 2 ms request, ms", None, 1.1),
    (outsider_share, f"outsider's cores {WAKE_S} s after waking", 0.9, None),
]


def repetition(programs):
    with contextlib.closing(Cluster(programs)) as cluster:
        cluster.start_allocator()
        cluster.add_agent(cpus=None)
        owner = cluster.owner(cpus=cluster.node()["capacity"]["cpus"]).process()
        borrowers = [cluster.borrower(cpus=0.5).process() for _ in range(CORES)]
        board = cluster.switchboard()
        with subprocess.Popen([programs.workload, board.path]), contextlib.closing(board):
            outsider = board.process(attempt=0)
            return [measure(owner, borrowers, outsider) for measure, *_ in MEASUREMENTS]


def spread(values):
    return f"{statistics.median(values):.2f} ({min(values):.2f}-{max(values):.2f})"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repetitions", type=int, default=5, help="about 40 s each (default: 5)")
    repetitions = parser.parse_args().repetitions
    if repetitions < 1:
        parser.error("--repetitions must be at least 1")
    print(f"{CORES} cores, Linux {platform.release()}, isolation {cgroups.best_backend()}, "
          f"load {os.getloadavg()[0]:.2f}; median (least-most) of {repetitions}", flush=True)
    with contextlib.closing(Programs()) as programs:
        results = [repetition(programs) for _ in range(repetitions)]

    row = "{:36}{:20}{:20}{:20}{}".format
    print(row("", "baseline", "with borrowers", "ratio", "target"))
    missed = False
    for (_, title, least, most), pairs in zip(MEASUREMENTS, zip(*results)):
        ratios = [figure / baseline for baseline, figure in pairs]
        met = statistics.median(ratios) >= least if least else statistics.median(ratios) <= most
        missed |= not met
        target = f">= {least}" if least else f"<= {most}"
        print(row(title, *map(spread, [*zip(*pairs), ratios]), f"{target} {'met' if met else 'MISSED'}"))
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
