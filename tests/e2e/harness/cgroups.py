"""Which back ends this machine has, and cgroups beneath our own in which to start agents."""
import functools
import os
import tempfile
from pathlib import Path

ROOT = Path("/sys/fs/cgroup")
V1_CONTROLLERS = ("cpu", "cpuacct", "memory", "freezer", "pids", "blkio")
BACKENDS = ("cgroup2", "cgroup1", "none")


def folders_of(pid):
    """Controller to folder. On v2 every controller has the same one."""
    lines = [line.split(":", 2) for line in Path(f"/proc/{pid}/cgroup").read_text().splitlines()]
    if (ROOT / "cgroup.controllers").exists():
        return {name: Path(f"{ROOT}{path}") for _, names, path in lines if not names
                for name in V1_CONTROLLERS}
    return {name: Path(f"{ROOT / name}{path}").resolve()
            for _, names, path in lines for name in names.split(",") if name in V1_CONTROLLERS}


@functools.cache
def home():
    return folders_of("self")


def words(path):
    return set(path.read_text().split())


def open_v2(folder):
    """Lets the folder's children have controllers, if it is ours alone. True if they have them."""
    needed, offered = {"cpu", "memory"}, words(folder / "cgroup.controllers")
    if needed <= offered and words(folder / "cgroup.procs") == {str(os.getpid())}:
        (folder / "tests").mkdir()
        (folder / "tests/cgroup.procs").write_text("0")
        (folder / "cgroup.subtree_control").write_text(" ".join(f"+{name}" for name in offered))
    return needed <= words(folder / "cgroup.subtree_control")


@functools.cache
def best_backend():
    if not {"cpu", "memory"} <= home().keys() or not all(os.access(f, os.W_OK) for f in home().values()):
        return "none"
    if not (ROOT / "cgroup.controllers").exists():
        return "cgroup1"
    return "cgroup2" if open_v2(home()["cpu"]) else "none"


class Enclosure:
    """Where one agent is started, so that what it leaves behind can be told from anybody else's."""

    def __init__(self):
        first, *others = set(home().values())
        name = Path(tempfile.mkdtemp(prefix="sublet-test-", dir=first)).name
        (first / name).chmod(0o755)
        for parent in others:
            (parent / name).mkdir()
        self.folders = [parent / name for parent in (first, *others)]

    def join(self):
        for folder in self.folders:
            # On v2 an earlier agent's containers keep this cgroup from holding a process; its leaf can.
            control = folder / "cgroup.subtree_control"
            if control.exists() and words(control):
                folder = next(child for child in folder.iterdir()
                              if child.is_dir() and not words(child / "cgroup.subtree_control"))
            (folder / "cgroup.procs").write_text("0")

    def contents(self):
        """Deepest first."""
        return [Path(path) for folder in self.folders for path, _, _ in os.walk(folder, topdown=False)
                if Path(path) != folder]

    def remove(self):
        for folder in self.contents() + self.folders:
            folder.rmdir()
