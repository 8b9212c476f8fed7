"""Many simulated agents on the real link (tests/bench/fleet_agents), and a client that is cheap to run."""
import json
import selectors
import socket
import subprocess

from .processes import BUILD
from .waiting import PATIENCE_S, wait_for

PROGRAM = BUILD / "tests/bench/fleet_agents"


class Fleet:
    """Each node has 33 CPUs and 128 GiB, and takes every command for `sleep SECONDS`."""

    def __init__(self, cluster, size):
        self.size = size
        command = [PROGRAM, str(size), cluster.link_address, cluster.state / "join.key"]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0,
                                        env=cluster.environment())

    def tally(self):
        """`welcomed` nodes now, and all `welcomes`, `reports`, `starts`, `ends` and `stops` so far."""
        self.process.stdin.write(b"?")
        return json.loads(self.process.stdout.readline())

    def wait_until_joined(self, seconds=PATIENCE_S):
        wait_for(lambda: self.tally()["welcomed"] == self.size, "every agent to join", seconds)

    def close(self):
        self.process.communicate(timeout=PATIENCE_S)
        assert self.process.returncode == 0, f"fleet_agents ended with {self.process.returncode}"


def sleeper(seconds, class_="guaranteed", cpus=1, memory_mib=1024, **fields):
    """The body of a submission."""
    return {"command": ["sleep", str(seconds)], "class": class_,
            "resources": {"cpus": cpus, "memory_mib": memory_mib}, **fields}


class Connection:
    """One request, sent again and again on a connection that stays open. Far cheaper than http.client."""

    def __init__(self, cluster, method, path, body=None):
        content = json.dumps(body).encode() if body else b""
        self.request = (f"{method} {path} HTTP/1.1\r\nAuthorization: Bearer {cluster.token}\r\n"
                        f"Host: sublet\r\nContent-Length: {len(content)}\r\n\r\n").encode() + content
        self.socket = socket.create_connection(("127.0.0.1", cluster.http_port), PATIENCE_S)
        self.reader = self.socket.makefile("rb")

    def send(self):
        self.socket.sendall(self.request)

    def receive(self):
        """The status and the body."""
        status, length = int(self.reader.readline().split()[1]), 0
        while (line := self.reader.readline().lower()).strip():
            length = int(line.split()[1]) if line.startswith(b"content-length:") else length
        return status, self.reader.read(length)

    def close(self):
        self.reader.close()
        self.socket.close()


def submit_many(cluster, body, count, at_once=32):
    """Submits `count` jobs. One that is refused for overload is sent again."""
    with selectors.DefaultSelector() as waiting:
        for _ in range(min(count, at_once)):
            connection = Connection(cluster, "POST", "/v1/jobs", body)
            waiting.register(connection.socket, selectors.EVENT_READ, connection)
            connection.send()
            count -= 1
        while waiting.get_map():
            ready = waiting.select(PATIENCE_S)
            assert ready, "no submission was answered"
            for key, _ in ready:
                status, answer = key.data.receive()
                assert status == 201 or b'"overloaded"' in answer, answer
                count += status != 201
                if count:
                    key.data.send()
                    count -= 1
                else:
                    waiting.unregister(key.fileobj)
                    key.data.close()
