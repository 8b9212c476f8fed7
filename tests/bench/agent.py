"""What an agent costs, idle and with 200 containers, and how soon it kills for a growing owner.

Each part starts its own cluster. Times of eviction need a quiet host.
"""
import argparse
import contextlib
import os
import platform
import random
import sys
import time
from pathlib import Path

from harness import Cluster, Programs, alive, cgroups, wait_for
from harness.processes import stat_fields

MIB = 1 << 20
CONTAINERS = 200
SETTLE_S = 12  # Past the warm-up, and past the first clearing of old output, which starts threads.
NODE_MIB, VICTIMS, VICTIM_MIB = 1024, 12, 32
EVICTION_LINE = NODE_MIB * MIB * 15 // 16
TICKER = ["perl", "-e", "select undef, undef, undef, 0.2 while 1"]


def kib(pid, *fields):
    lines = (line.split() for line in Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines())
    return sum(int(words[1]) for words in lines if words[0].rstrip(":") in fields)


def cpu_ns(pids):
    return sum(int(path.read_text().split()[0]) for pid in pids
               for path in Path(f"/proc/{pid}/task").glob("*/schedstat"))


def percent_of_a_core(seconds, *groups):
    start, before = time.monotonic(), [cpu_ns(pids) for pids in groups]
    time.sleep(seconds)
    elapsed_ns = (time.monotonic() - start) * 1e9
    return [100 * (cpu_ns(pids) - ns) / elapsed_ns for pids, ns in zip(groups, before)]


@contextlib.contextmanager
def node(programs, *flags, **options):
    with contextlib.closing(Cluster(programs)) as cluster:
        cluster.start_allocator()
        yield cluster, cluster.add_agent("n1", *flags, **options)


def pids_of(job, count):
    def all_started():
        listed = job.cluster.get(f"{job.path}/containers?limit=500")["containers"]
        pids = [container["pid"] for container in listed if container["pid"]]
        return len(pids) == count and pids

    return wait_for(all_started, f"job {job.id} to start", poll_s=0.2)


def idle(programs, options):
    with node(programs) as (_, agent):
        time.sleep(SETTLE_S)
        yield "idle: % of a core", percent_of_a_core(options.seconds, [agent.pid])[0], 0.2, 0.1
        yield "idle: resident MiB", kib(agent.pid, "Rss") / 1024, 6.2, 3.1
        yield "idle: of that, not mapped from files", kib(agent.pid, "Anonymous") / 1024, None, None


def full(programs, options):
    """Half are borrowers. The agent spends less on a container that has not run since it last looked."""
    for kind, command in ("asleep", ["sleep", "3600"]), ("active", TICKER):
        with node(programs, memory="4G") as (cluster, agent):
            jobs = [cluster.submit(command, class_, cpus=0.02, memory_mib=8, count=CONTAINERS // 2)
                    for class_ in ("guaranteed", "opportunistic")]
            shims = [int(stat_fields(pid)[1]) for job in jobs for pid in pids_of(job, CONTAINERS // 2)]
            time.sleep(SETTLE_S)
            of_agent, of_shims = percent_of_a_core(options.seconds, [agent.pid], shims)
            title = f"{CONTAINERS} {kind}"
            yield f"{title}: agent's % of a core", of_agent, 2, 1
            yield f"{title}: all shims' % of a core", of_shims, None, None
            yield f"{title}: agent's resident MiB", kib(agent.pid, "Rss") / 1024, None, None
            private = max(kib(shim, "Private_Clean", "Private_Dirty") for shim in shims)
            yield f"{title}: largest shim's private KiB", private, 300, None


def crossings(programs, chance):
    """Until its borrowers are used up, an owner grows from nothing to just over the line and lets go."""
    with node(programs, "--grace", "0s", memory=f"{NODE_MIB}M") as (cluster, agent):
        victims = cluster.workload("opportunistic", count=VICTIMS, memory_mib=VICTIM_MIB + 4, requeue=False)
        processes = [victims.process(index) for index in range(VICTIMS)]
        for process in processes:
            process.ask(f"grow {VICTIM_MIB}")
        board = cluster.switchboard()
        command = [Path(os.environ["SUBLET_BUILD"]).resolve() / "tests/bench/bench_grower", board.path]
        job = cluster.submit(command, "guaranteed", cpus=1, memory_mib=NODE_MIB, switchboard=board)
        owner = job.process()
        while pids := [process.pid for process in processes if alive(process.pid)]:
            time.sleep(chance.uniform(0.3, 0.8))
            # Not from the pool's memory.stat, which can be 2 s behind once nothing changes.
            used = 1024 * sum(kib(pid, "Anonymous") for pid in [owner.pid, *pids])
            try:
                yield 1000 * owner.ask(" ".join(map(str, [EVICTION_LINE - used, *pids])))
            except AssertionError:
                sys.exit(f"{cluster.cli('logs', job.id).stderr}{job.wait()['containers']}\n{agent.log}")
            time.sleep(0.1)


def eviction(programs, options):
    times, chance = [], random.Random(1)
    while len(times) < options.evictions:
        times += crossings(programs, chance)
    times.sort()
    title = f"line to SIGKILL, {len(times)} times"
    yield f"{title}: median ms", times[len(times) // 2], None, None
    yield f"{title}: p90 ms", times[len(times) * 9 // 10], None, None
    yield f"{title}: p99 ms", times[-1 - len(times) // 100], 50, 10
    yield f"{title}: most ms", times[-1], None, None


PARTS = {part.__name__: part for part in (idle, full, eviction)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="|".join(PARTS), help="(default: all)")
    parser.add_argument("--seconds", type=float, default=20, help="of each CPU measurement (default: 20)")
    parser.add_argument("--evictions", type=int, default=100, help="about 1.5 s each (default: 100)")
    options = parser.parse_args()
    if not set(options.parts) <= PARTS.keys() or options.seconds <= 0 or options.evictions < 1:
        parser.error(f"the parts are {', '.join(PARTS)}, and numbers must be positive")
    if cgroups.best_backend() == "none":
        parser.error("this needs cgroups that it may write to")
    print(f"{len(os.sched_getaffinity(0))} cores, Linux {platform.release()}, "
          f"isolation {cgroups.best_backend()}, load {os.getloadavg()[0]:.2f}", flush=True)
    missed = False
    with contextlib.closing(Programs()) as programs:
        for name in options.parts or PARTS:
            for title, figure, most, aim in PARTS[name](programs, options):
                verdicts = [f"{word} <= {bound} {'met' if figure <= bound else 'MISSED'}"
                            for word, bound in (("target", most), ("aim", aim)) if bound]
                missed |= bool(most and figure > most)
                print(f"{title:44}{figure:8.2f}   {', '.join(verdicts)}".rstrip(), flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
