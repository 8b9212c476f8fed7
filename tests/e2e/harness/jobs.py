"""Jobs as the API shows them, and the workload program as a test commands it."""
import os
import select
import socket

from .cgroups import folders_of
from .processes import stat_fields
from .waiting import PATIENCE_S, wait_for


class Workload:
    """One running copy of workload.c. It is reached directly, so it answers while the daemons are down."""

    def __init__(self, connection):
        connection.settimeout(PATIENCE_S)
        self.connection, self.lines = connection, connection.makefile()
        self.pid, self.index, self.attempt = map(int, self.lines.readline().split())

    def tell(self, command):
        self.connection.sendall(f"{command}\n".encode())

    def ask(self, command):
        self.tell(command)
        return self.answer()

    def answer(self):
        """That of the oldest command not yet answered, once it is done."""
        line = self.lines.readline()
        assert line, f"process {self.pid} died"
        return float(line)

    def cgroup(self, controller):
        return folders_of(self.pid)[controller]

    def cpu_seconds(self):
        return sum(map(int, stat_fields(self.pid)[11:13])) / os.sysconf("SC_CLK_TCK")

    def close(self):
        self.lines.close()
        self.connection.close()


class Switchboard:
    """The socket that a job's workloads call."""

    def __init__(self, path):
        self.path, self.callers = path, []
        self.listener = socket.create_server(str(path), family=socket.AF_UNIX, backlog=1024)
        path.chmod(0o666)

    def started(self):
        """Every copy that has ever started, in order."""
        while select.select([self.listener], [], [], 0)[0]:
            self.callers.append(Workload(self.listener.accept()[0]))
        return self.callers

    def process(self, index=0, attempt=1):
        return wait_for(lambda: next((w for w in self.started() if (w.index, w.attempt) == (index, attempt)),
                                     None), f"attempt {attempt} of container {index} to call {self.path}")

    def close(self):
        self.listener.close()
        for caller in self.callers:
            caller.close()


class Job:
    """`started` and `process` are for those that run the workload."""

    def __init__(self, cluster, job_id, switchboard=None):
        self.cluster, self.id, self.path = cluster, job_id, f"/v1/jobs/{job_id}"
        if switchboard:
            self.started, self.process = switchboard.started, switchboard.process

    def get(self):
        return self.cluster.get(self.path)

    def container(self, index=0):
        return self.get()["containers"][index]

    def events(self, kind=None):
        return self.cluster.events(kind, job=self.id)

    def wait_container(self, index=0, **fields):
        """Waits until the container has these values. `class_` stands for `class`."""
        def matching():
            container = self.container(index)
            return container if all(container[k.rstrip("_")] == v for k, v in fields.items()) else None

        return wait_for(matching, f"container {self.id}.{index} to have {fields}")

    def running_as(self, class_, index=0, attempt=1):
        """The workload, once it runs and the allocator knows its pid."""
        process = self.process(index, attempt)
        assert self.wait_container(index, state="running", pid=process.pid)["class"] == class_
        return process

    def wait(self):
        """The job, once it has finished."""
        return wait_for(lambda: (job := self.get())["state"] not in ("pending", "running") and job,
                        f"job {self.id} to finish")

    def finish(self):
        """Has a job of one workload exit, and waits for its success."""
        self.started()[-1].tell("exit 0")
        assert self.wait()["state"] == "succeeded"

    def cancel(self):
        answer = self.cluster.request("DELETE", self.path)
        assert answer.status < 300, answer.body
