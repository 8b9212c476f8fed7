"""A private cluster on loopback: an allocator, its agents, and clients for them."""
import contextlib
import dataclasses
import http.client
import json
import os
import pwd
import shutil
import socket
import subprocess

from . import cgroups
from .jobs import Job, Switchboard
from .ports import free_ports
from .processes import Daemon, Offspring, alive, open_folder
from .waiting import PATIENCE_S, wait_for

ADMIN = object()
WARMUP_S = 0.5


def as_user(name):
    """Options for subprocess that run a command as that user, which needs root. None is this user."""
    if name is None:
        return {}
    account = pwd.getpwnam(name)
    return {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []}


@dataclasses.dataclass
class Answer:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class Cluster:
    """With the back end "none", everything runs unprivileged: as `nobody`, if this is root."""

    def __init__(self, programs, backend=None):
        self.programs, self.backend = programs, backend or cgroups.best_backend()
        self.user = "nobody" if self.backend == "none" and os.geteuid() == 0 else None
        self.folder = open_folder()
        if self.user:
            shutil.chown(self.folder, self.user)
        self.sanitizer_reports = self.folder / "sanitizer"
        self.sanitizer_reports.mkdir()
        self.sanitizer_reports.chmod(0o777)
        self.state, self.config = self.folder / "allocator", self.folder / "allocator.conf"
        self.socket = self.state / "sublet.sock"
        self.http_port, self.link_port = free_ports(2)
        self.link_address = f"127.0.0.1:{self.link_port}"
        self.url = f"http://127.0.0.1:{self.http_port}"
        self.offspring = Offspring()
        self.allocator, self.agents, self.enclosures, self.switchboards = None, [], [], []

    def environment(self):
        return {"PATH": os.environ["PATH"], "HOME": str(self.folder), "LANG": "C.UTF-8",
                "ASAN_OPTIONS": f"log_path={self.sanitizer_reports}/report"}

    def daemon(self, name, program, arguments, **options):
        return Daemon(name, [self.programs.bin / program, *arguments], self.folder / f"{name}.log",
                      cwd=self.folder, env=self.environment(), **as_user(self.user), **options)

    def start_allocator(self, config=None):
        """Also restarts it, with the same state and ports."""
        if config is not None:
            self.config.write_text(config)
        arguments = ["--state", self.state, "--listen", self.link_address,
                     "--http", f"127.0.0.1:{self.http_port}"]
        self.allocator = self.daemon("allocator", "sublet-allocator",
                                     arguments + (["--config", self.config] if self.config.exists() else []))
        self.allocator.start()

        def serving():
            assert self.allocator.running(), self.allocator.log
            with contextlib.suppress(ConnectionError):
                return self.request("GET", "/healthz", token=None).status == 200

        wait_for(serving, "the allocator to serve")
        return self.allocator

    def add_agent(self, name="n1", *flags, cpus=16, memory="1G", key=None, wait=True):
        """By default far more CPUs than the host has, so that its other load cannot stop the lending."""
        arguments = ["--state", self.folder / f"agent-{name}", "--allocator", self.link_address,
                     "--key", key or self.state / "join.key", "--name", name, "--memory", memory,
                     "--warmup", f"{WARMUP_S}s", *flags]
        arguments += ["--cpus", cpus] if cpus else []
        options = {}
        if self.backend != "none":
            self.enclosures.append(cgroups.Enclosure())
            options["preexec_fn"] = self.enclosures[-1].join
            arguments += ["--allow-root"] if os.geteuid() == 0 else []
        elif not self.user:
            arguments += ["--cgroup", "off"]
        agent = self.daemon(name, "sublet-agent", arguments, **options)
        self.agents.append(agent)
        agent.start()

        def joined():
            assert agent.running(), agent.log
            return self.node(name)

        if wait:
            assert wait_for(joined, f"{name} to join")["isolation"] == self.backend
        return agent

    @property
    def token(self):
        return (self.state / "admin.token").read_text().strip()

    def request(self, method, path, body=None, *, token=ADMIN, headers=None, unix=False):
        """A body that is not bytes is sent as JSON. On the Unix socket, no token is sent unless named."""
        headers = dict(headers or {})
        if token is ADMIN:
            token = None if unix else self.token
        if token:
            headers["Authorization"] = f"Bearer {token}"
        if body is not None:
            headers.setdefault("Content-Type", "application/json")
            body = body if isinstance(body, bytes) else json.dumps(body).encode()
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.http_port, PATIENCE_S)) as link:
            if unix:
                link.sock = socket.socket(socket.AF_UNIX)
                link.sock.settimeout(PATIENCE_S)
                link.sock.connect(str(self.socket))
            link.request(method, path, body, headers)
            response = link.getresponse()
            return Answer(response.status, response.headers, response.read())

    def get(self, path):
        answer = self.request("GET", path)
        assert answer.status == 200, answer.body
        return answer.json

    def listing(self, name, query=""):
        """Every page of /v1/NAME."""
        page = self.get(f"/v1/{name}?limit=500{query}")
        items = page[name]
        while page[name] and page["next"]:
            page = self.get(f"/v1/{name}?limit=500{query}&after={page['next']}")
            items += page[name]
        return items

    def status(self):
        return self.get("/v1/status")

    def node(self, name="n1"):
        return next((node for node in self.listing("nodes") if node["name"] == name), None)

    def events(self, kind=None, job=None):
        return [e for e in self.listing("events", f"&job={job}" if job else "") if kind in (None, e["kind"])]

    def submit(self, command, class_=None, *, cpus=0.05, memory_mib=32, countable=None, switchboard=None,
               **fields):
        """Other keywords are fields of POST /v1/jobs. So little CPU is never starved, even on a busy host."""
        resources = {"cpus": cpus, "memory_mib": memory_mib, **(countable or {})}
        body = {"command": [str(word) for word in command], "resources": resources, "cwd": str(self.folder),
                **({"class": class_} if class_ else {}), **fields}
        answer = self.request("POST", "/v1/jobs", body)
        assert answer.status == 201, answer.body
        return Job(self, answer.json["id"], switchboard)

    def switchboard(self):
        self.switchboards.append(Switchboard(self.folder / f"w{len(self.switchboards)}.sock"))
        return self.switchboards[-1]

    def workload(self, class_, **options):
        """Submits a job that idles until the test commands it."""
        board = self.switchboard()
        return self.submit([self.programs.workload, board.path], class_, switchboard=board, **options)

    def owner(self, **options):
        """An idle workload that runs as an owner."""
        job = self.workload("guaranteed", **options)
        job.running_as("guaranteed")
        return job

    def borrower(self, class_="flexible", **options):
        job = self.workload(class_, **options)
        job.running_as("opportunistic")
        return job

    def spawn_cli(self, *arguments, env=None, user=None, **options):
        """Starts `sublet` with the admin token and piped text. In `env`, None removes a variable."""
        variables = {**self.environment(), "SUBLET_URL": self.url, "SUBLET_TOKEN": self.token, **(env or {})}
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE,
                   "text": True, "cwd": self.folder, **as_user(user or self.user), **options}
        return subprocess.Popen([self.programs.bin / "sublet", *map(str, arguments)],
                                env={k: v for k, v in variables.items() if v is not None}, **options)

    def cli(self, *arguments, **options):
        """Runs `sublet` to its end, whatever its status."""
        process = self.spawn_cli(*arguments, **options)
        out, err = process.communicate(timeout=PATIENCE_S)
        return subprocess.CompletedProcess(process.args, process.returncode, out, err)

    def daemons(self):
        return self.agents + ([self.allocator] if self.allocator else [])

    def logs(self):
        return {daemon.name: daemon.log for daemon in self.daemons()}

    def wind_down(self):
        """Ends the cluster as an operator would, and checks that nothing is left."""
        for daemon in self.daemons():
            if daemon.process:
                assert daemon.running(), f"{daemon.name} ended by itself with {daemon.process.returncode}"
                daemon.resume()
        for board in self.switchboards:
            board.close()
        if not all(daemon.running() for daemon in self.daemons()):
            return
        if self.agents:
            for job in self.listing("jobs", "&state=pending,running"):
                self.request("DELETE", f"/v1/jobs/{job['id']}")
            wait_for(lambda: not self.listing("jobs", "&state=pending,running"), "cancelled jobs to end")
        for daemon in self.daemons():
            daemon.stop()
        wait_for(lambda: not any(map(alive, self.offspring.pids())), "every process to end")
        left = [folder for enclosure in self.enclosures for folder in enclosure.contents()]
        assert not left, f"cgroups were left behind: {left}"

    def check_sanitizers(self):
        """Whatever became of the program that made a report, and whatever the test expected of it."""
        reports = [path.read_text(errors="replace") for path in self.sanitizer_reports.iterdir()]
        assert not reports, "\n".join(reports)

    def close(self, check=True):
        with contextlib.ExitStack() as always:
            always.callback(shutil.rmtree, self.folder)
            always.callback(self.check_sanitizers)
            for enclosure in self.enclosures:
                always.callback(enclosure.remove)
            always.callback(self.offspring.kill)
            for board in self.switchboards:
                always.callback(board.close)
            try:
                if check:
                    self.wind_down()
            except Exception as error:
                raise AssertionError("\n".join([str(error), *self.logs().values()])) from error
