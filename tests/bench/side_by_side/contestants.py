"""Sublet, Slurm and the floor. Each starts afresh, and does the same things through its own commands."""
import concurrent.futures
import contextlib
import json
import os
import re
import shutil
import socket
import subprocess
import time
from pathlib import Path

from harness import Cluster, cgroups, wait_for
from harness.processes import BUILD, Daemon, Offspring, open_folder

SLOTS = 64
SUBMITTERS = 16
PATH = f"{os.environ['PATH']}:/usr/sbin"


def output_of(*command, **options):
    return subprocess.run(list(map(str, command)), check=True, text=True, stdin=subprocess.DEVNULL,
                          stdout=subprocess.PIPE, **options).stdout


def command_line(pid):
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/cmdline").read_text()
    return ""


def resident_mib(pid):
    """With what Sublet's forker, which stays beside the agent, has to itself."""
    def kib(pid, fields):
        text = Path(f"/proc/{pid}/smaps_rollup").read_text()
        return sum(map(int, re.findall(rf"^(?:{fields}): *(\d+)", text, re.MULTILINE)))

    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    forkers = [child for child in children if "\0fork\0" in command_line(child)]
    return (kib(pid, "Rss") + sum(kib(forker, "Private_Clean|Private_Dirty") for forker in forkers)) / 1024


class Floor:
    JOBS = 2000

    def __init__(self, programs):
        self.enclosure = cgroups.Enclosure()
        self.join_file, controllers = "tasks", ("cpu", "cpuacct", "memory", "pids")  # Those the agent uses.
        self.parents = {cgroups.home()[name] / self.enclosure.folders[0].name for name in controllers}
        if cgroups.best_backend() == "cgroup2":
            self.join_file = "cgroup.procs"
            (self.enclosure.folders[0] / "cgroup.subtree_control").write_text("+cpu +memory +pids")

    def run(self, *command, jobs=1, slots=1):
        return output_of(BUILD / "tests/bench/bench_floor", jobs, slots, self.join_file, *self.parents, "--",
                         *command)

    def settle(self):
        pass

    def run_array(self, jobs):
        self.run("/bin/true", jobs=jobs, slots=SLOTS)

    def close(self):
        self.enclosure.remove()


class Sublet:
    JOBS, SUBMISSIONS = 2000, 20000

    def __init__(self, programs):
        self.cluster = Cluster(programs)
        self.cluster.start_allocator()
        self.agent = self.cluster.add_agent("n1", "--lend", "off", cpus=SLOTS, memory="2G")
        self.environment = {**self.cluster.environment(), "SUBLET_URL": self.cluster.url,
                            "SUBLET_TOKEN": self.cluster.token}

    def sublet(self, *arguments):
        return output_of(self.cluster.programs.bin / "sublet", *arguments, env=self.environment,
                         cwd=self.cluster.folder)

    def run(self, *command):
        return self.sublet("run", "--cpus", 1, "--memory", "16M", "--", *command)

    def settle(self):
        wait_for(lambda: not self.cluster.listing("jobs", "&state=pending,running"), "the job to end")

    def run_array(self, jobs):
        job = self.sublet("submit", "--count", jobs, "--cpus", 1, "--memory", "16M", "--", "/bin/true")
        self.sublet("wait", job.strip())

    def submit(self, count):
        """Held, as Slurm's are. Each is answered only once it is on disk."""
        body = self.cluster.folder / "job.json"
        body.write_text(json.dumps({"command": ["/bin/true"], "held": True}))
        report = output_of("ab", "-q", "-k", "-l", "-n", count, "-c", SUBMITTERS, "-p", body,
                           "-T", "application/json", "-H", f"Authorization: Bearer {self.cluster.token}",
                           f"{self.cluster.url}/v1/jobs")
        assert re.search(r"Failed requests: +0\n", report) and "Non-2xx" not in report, report

    def close(self):
        for daemon in self.cluster.daemons():
            daemon.stop()
        self.cluster.close(check=False)


class Slurm:
    """Set up for speed: no accounting, no cgroups, and a scheduler that never waits for its next turn."""
    JOBS, SUBMISSIONS = 300, 600

    def __init__(self, programs):
        self.folder, self.offspring = open_folder(), Offspring()
        folder, host = self.folder, socket.gethostname().partition(".")[0]
        settings = dict(
            ClusterName="bench", SlurmctldHost=f"{host}(127.0.0.1)", SlurmctldPort="6820-6823",
            SlurmUser="root", AuthInfo=f"socket={folder}/munge", MailProg="/bin/true",
            StateSaveLocation=folder / "state", SlurmdSpoolDir=folder / "spool",
            SlurmctldPidFile=folder / "controller.pid", SlurmdPidFile=folder / "node.pid",
            SlurmctldDebug="error", SlurmdDebug="error", ProctrackType="proctrack/pgid",
            SchedulerType="sched/builtin", SchedulerParameters="batch_sched_delay=0,sched_min_interval=0",
            SelectType="select/cons_tres", SelectTypeParameters="CR_CPU", SlurmdParameters="config_overrides",
            NodeName=f"n1 NodeHostname={host} NodeAddr=127.0.0.1 Sockets=1 CoresPerSocket={SLOTS}",
            PartitionName="all Nodes=n1 Default=YES")
        (folder / "slurm.conf").write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
        (folder / "true.sh").write_text("#!/bin/sh\nexec /bin/true\n")
        self.environment = {"PATH": PATH, "SLURM_CONF": str(folder / "slurm.conf")}
        self.call("mungekey", "--create", "--keyfile", folder / "key")
        self.daemons = []
        self.start("munged", "--foreground", "--num-threads=10", "--origin=127.0.0.1",
                   *(f"--{option}={folder / name}" for option, name in
                     [("socket", "munge"), ("key-file", "key"), ("pid-file", "pid"), ("seed-file", "seed")]))
        wait_for((folder / "munge").exists, "munged to listen")
        self.start("slurmctld", "-D", "-c", "-i")
        wait_for(lambda: self.call("ss", "-Hltn", "sport = :6820"), "slurmctld to listen")
        self.agent = self.start("slurmd", "-D", "-N", "n1")
        wait_for(lambda: self.call("sinfo", "--noheader", "--format=%t") == "idle\n", "the node to join")

    def start(self, *command):
        self.daemons.append(Daemon(command[0], command, self.folder / f"{command[0]}.log",
                                   env=self.environment, cwd=self.folder))
        self.daemons[-1].start()
        return self.daemons[-1]

    def call(self, *command):
        return output_of(*command, env=self.environment, cwd=self.folder)

    def run(self, *command):
        return self.call("srun", *command)

    def settle(self):
        wait_for(lambda: not self.call("squeue", "--noheader"), "the queue to empty", poll_s=0.1)

    def sbatch(self, option):
        return self.call("sbatch", "--parsable", "--output=/dev/null", option, "true.sh").strip()

    def run_array(self, jobs):
        """Polls, because `sbatch --wait` sleeps for seconds at a time."""
        job = self.sbatch(f"--array=1-{jobs}")
        self.settle()
        states = self.call("squeue", "--noheader", "--array", "--states=all", "--format=%T", "--job", job)
        assert states.split() == ["COMPLETED"] * jobs, states

    def submit(self, count):
        with concurrent.futures.ThreadPoolExecutor(SUBMITTERS) as pool:
            list(pool.map(self.sbatch, ["--hold"] * count))

    def close(self):
        self.offspring.kill()
        shutil.rmtree(self.folder)


def measure(kind, programs, starts):
    """Milliseconds to each start; jobs a second; submissions a second; MiB of the idle node's daemon."""
    def rate(action, count):
        began = time.monotonic()
        action(count)
        return count / (time.monotonic() - began)

    def start_ms():
        began = time.time_ns()
        started = int(contestant.run("/bin/date", "+%s%N"))
        contestant.settle()
        return (started - began) / 1e6

    with contextlib.closing(kind(programs)) as contestant:
        start_ms()  # Warms the caches.
        figures = {"start": [start_ms() for _ in range(starts)]}
        if kind is not Floor:
            figures["memory"] = [resident_mib(contestant.agent.pid)]
        figures["jobs"] = [rate(contestant.run_array, kind.JOBS)]
        if kind is not Floor:
            figures["submissions"] = [rate(contestant.submit, kind.SUBMISSIONS)]
        return figures
