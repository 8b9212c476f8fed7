"""Sublet beside Slurm and beside the floor, which is cgroups, fork and exec with no scheduler.

The three take turns in each repetition, in a network namespace, and ratios are taken within a repetition.
It needs root, a quiet host, and the packages slurmctld, slurmd, slurm-client, munge, apache2-utils and
iproute2. The exit status is 1 if a median misses its target.
"""
import argparse
import contextlib
import os
import platform
import shutil
import sys
from statistics import median

from contestants import PATH, SLOTS, Floor, Slurm, Sublet, measure, output_of
from harness import Programs, cgroups
from harness.network import Namespace

STARTS = 20
# The figure, its title, and the least or most that Sublet's may be, as a multiple of Slurm's.
ROWS = [
    ("start", "ms until the command starts", None, 0.5),
    ("jobs", f"jobs a second on {SLOTS} slots", 10, None),
    ("submissions", "submissions a second", 20, None),
    ("memory", "MiB of the node's daemon", None, 1),
]


def spread(values):
    if not values:
        return "-"
    digits = 0 if median(values) >= 100 else 1 if median(values) >= 3 else 2
    return f"{median(values):.{digits}f} ({min(values):.{digits}f}-{max(values):.{digits}f})"


def report(results):
    row = "{:29}{:22}{:19}{:19}{:19}{:19}{}".format
    print(row("", "Sublet", "Slurm", "floor", "Sublet / Slurm", "Sublet / floor", "target"))
    missed = False
    for key, title, least, most in ROWS:
        ours, slurm, floor = ([median(figures[key]) for figures in results[kind] if key in figures]
                              for kind in (Sublet, Slurm, Floor))
        to_slurm, to_floor = ([a / b for a, b in zip(ours, other)] for other in (slurm, floor))
        met = median(to_slurm) >= least if least else median(to_slurm) <= most
        missed |= not met
        target = f">= {least}" if least else f"<= {most}"
        print(row(title, *map(spread, [ours, slurm, floor, to_slurm, to_floor]),
                  f"{target} {'met' if met else 'MISSED'}"))
    return int(missed)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repetitions", type=int, default=5, help="about 25 s each (default: 5)")
    repetitions = parser.parse_args().repetitions
    if repetitions < 1:
        parser.error("--repetitions must be at least 1")
    missing = [name for name in ("slurmctld", "slurmd", "srun", "munged", "ab", "ip")
               if not shutil.which(name, path=PATH)]
    if missing:
        parser.error(f"not installed: {', '.join(missing)}; --help names the packages")
    if os.geteuid() != 0 or cgroups.best_backend() == "none":
        parser.error("it needs root, and cgroups that it can write to")
    print(f"{len(os.sched_getaffinity(0))} cores, Linux {platform.release()}, {cgroups.best_backend()}, "
          f"{output_of('slurmd', '-V', env={'PATH': PATH}).strip()}, "
          f"load {os.getloadavg()[0]:.2f}; median (least-most) of {repetitions}", flush=True)
    results = {Sublet: [], Slurm: [], Floor: []}
    with contextlib.closing(Programs()) as programs:
        for _ in range(repetitions):
            for kind, figures in results.items():
                with contextlib.closing(Namespace()) as network, network.inside():
                    network.ip("address add 127.0.0.2/8 dev lo")  # Slurm resolves with AI_ADDRCONFIG.
                    figures.append(measure(kind, programs, STARTS))
    return report(results)


if __name__ == "__main__":
    sys.exit(main())
