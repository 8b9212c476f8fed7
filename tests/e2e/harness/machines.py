"""Hosts of a test network that also have their own name, /etc, /var/lib and /run. Needs root."""
import contextlib
import os
import shlex
import shutil
import signal
import subprocess
from pathlib import Path

from . import cgroups
from .processes import Daemon, alive
from .waiting import PATIENCE_S, wait_for

PRIVATE = ("etc", "var/lib", "run", "root")
COPIED = ("passwd", "group", "ld.so.cache")


class Machine:
    """It runs lines as root's shell would. `cluster` gives the folder, and cleans up."""

    def __init__(self, cluster, network, name, known_hosts=""):
        self.cluster, self.host, self.name = cluster, network.host(name), name
        self.root = cluster.folder / name
        for folder in *PRIVATE, "tools":
            (self.root / folder).mkdir(parents=True)
        for file in COPIED:
            shutil.copy(Path("/etc", file), self.root / "etc")
        self.write("/etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files\n")
        self.write("/etc/hosts", f"127.0.0.1 localhost\n{known_hosts}\n")
        self.add_tool("sudo", 'exec "$@"')
        self.daemons = []

    def path(self, inside):
        return self.root / inside.lstrip("/")

    def write(self, inside, text):
        self.path(inside).parent.mkdir(parents=True, exist_ok=True)
        self.path(inside).write_text(text)

    def add_tool(self, name, script):
        self.write(f"/tools/{name}", f"#!/bin/sh\n{script}\n")
        self.path(f"/tools/{name}").chmod(0o755)

    def command(self, line):
        mounts = [f"mount --no-mtab --bind {self.root / folder} /{folder}" for folder in PRIVATE]
        steps = [*mounts, f"echo {self.name} >/proc/sys/kernel/hostname", f"exec sh -c {shlex.quote(line)}"]
        return ["unshare", "--mount", "--uts", "--propagation", "private", "sh", "-c", " && ".join(steps)]

    def options(self):
        path = f"{self.root}/tools:{self.cluster.programs.bin}:/usr/bin:/bin"
        return {"cwd": "/", "env": {"PATH": path, "HOME": "/root"}}

    def run(self, line, status=0, text=""):
        with self.host.inside():
            result = subprocess.run(self.command(line), input=text, capture_output=True, text=True,
                                    timeout=PATIENCE_S, **self.options())
        assert status in (None, result.returncode), f"{line}\n{result.stdout}{result.stderr}"
        return result

    def start(self, line):
        """As in a terminal that is left open."""
        options = self.options()
        if self.cluster.backend != "none":
            self.cluster.enclosures.append(cgroups.Enclosure())
            options["preexec_fn"] = self.cluster.enclosures[-1].join
        daemon = Daemon(self.name, self.command(line), self.root / f"{len(self.daemons)}.log", **options)
        with self.host.inside():
            daemon.start()
        self.daemons.append(daemon)
        return daemon

    def stop(self):
        """As Ctrl-C would, but a shell that is not interactive may ignore that signal."""
        for daemon in filter(Daemon.running, self.daemons):
            group = [pid for pid in self.cluster.offspring.pids() if group_of(pid) == daemon.pid]
            os.killpg(daemon.pid, signal.SIGTERM)
            daemon.wait()
            wait_for(lambda: not any(map(alive, group)), f"the programs on {self.name} to stop")


def group_of(pid):
    with contextlib.suppress(ProcessLookupError):
        return os.getpgid(pid)


@contextlib.contextmanager
def machines(cluster, network):
    """Gives a function that makes one. Their logs are printed at the end, for a test that fails."""
    made = []

    def make(*arguments):
        made.append(Machine(cluster, network, *arguments))
        return made[-1]

    try:
        yield make
    finally:
        for machine in reversed(made):
            machine.stop()
            print(*(daemon.log for daemon in machine.daemons), sep="\n")
