"""The programs under test, their daemons, and everything that those start."""
import contextlib
import ctypes
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from .waiting import PATIENCE_S, wait_for

SOURCE = Path(__file__).resolve().parents[3]
BUILD = Path(os.environ.get("SUBLET_BUILD", SOURCE / "build")).resolve()
PR_SET_CHILD_SUBREAPER = 36


def open_folder():
    """Short enough for socket paths, and reachable by every user."""
    folder = Path(tempfile.mkdtemp(prefix="sublet-", dir="/tmp"))
    folder.chmod(0o755)
    return folder


class Programs:
    """A copy of the build's programs, since other users may be unable to read the build."""

    def __init__(self):
        self.prefix = open_folder()
        self.bin = self.prefix / "bin"
        for part in "bin", "libexec":
            shutil.copytree(BUILD / part, self.prefix / part)
        self.workload = Path(shutil.copy(BUILD / "tests/e2e/workload", self.prefix))
        for path in self.prefix.rglob("*"):
            path.chmod(0o755)

    def close(self):
        shutil.rmtree(self.prefix)


def stat_fields(pid):
    """Those of /proc/PID/stat from the state on, or None if there is no such process."""
    try:
        return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].decode().split()
    except (FileNotFoundError, ProcessLookupError):
        return None


def alive(pid):
    fields = stat_fields(pid)
    return fields is not None and fields[0] not in "ZX"


def oom_score_adj(pid):
    return int(Path(f"/proc/{pid}/oom_score_adj").read_text())


class Offspring:
    """The processes that descend from this one and started after this object, orphans included."""

    def __init__(self):
        if ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) != 0:
            raise OSError("cannot adopt orphans")
        self.older = set()
        self.older = set(self.pids())

    def pids(self):
        children = {}
        for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
            if pid not in self.older and (fields := stat_fields(pid)):
                children.setdefault(int(fields[1]), []).append(pid)
        found = children.get(os.getpid(), [])
        for pid in found:
            found += children.get(pid, [])
        return found

    def kill(self):
        def none_left():
            pids = self.pids()
            for pid in pids:
                with contextlib.suppress(ProcessLookupError, ChildProcessError):
                    os.kill(pid, signal.SIGKILL)
                    os.waitpid(pid, os.WNOHANG)
            return not pids

        wait_for(none_left, "killed processes to end")


class Daemon:
    """Keeps its command and its log across restarts."""

    def __init__(self, name, command, log_path, **popen_options):
        self.name, self.command, self.log_path = name, [str(word) for word in command], log_path
        self.popen_options = popen_options
        self.process = None

    @property
    def pid(self):
        return self.process.pid

    @property
    def log(self):
        return self.log_path.read_text(errors="replace")

    def running(self):
        return self.process is not None and self.process.poll() is None

    def start(self):
        with self.log_path.open("ab") as log:
            self.process = subprocess.Popen(self.command, stdin=subprocess.DEVNULL, stdout=log, stderr=log,
                                            start_new_session=True, **self.popen_options)

    def wait(self):
        """Its exit status. A daemon that ends without being waited for fails the test."""
        status = self.process.wait(PATIENCE_S)
        self.process = None
        return status

    def stop(self):
        self.process.terminate()
        assert self.wait() == 0, f"{self.name} did not stop cleanly"

    def kill(self):
        self.process.kill()
        self.wait()

    def pause(self):
        self.process.send_signal(signal.SIGSTOP)
        wait_for(lambda: stat_fields(self.pid)[0] == "T", f"{self.name} to pause")

    def resume(self):
        self.process.send_signal(signal.SIGCONT)
