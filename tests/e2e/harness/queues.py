"""What the tests of queues, headroom and masters share."""
import contextlib
import http.client
import json
import select

from .waiting import PATIENCE_S

HALVES = 'queue "a" { guarantee = "50%" }\nqueue "b" { guarantee = "50%" }\n'


def error_of(answer):
    return answer.status, answer.json["error"]["code"]


def token_of(cluster, user):
    return cluster.request("POST", "/v1/tokens", {"user": user}).json["token"]


def reload(cluster, config):
    cluster.config.write_text(config)
    return cluster.request("POST", "/v1/reload")


def size(vector):
    return vector["cpus"], vector["memory_mib"]


class LongPoll:
    """A GET that the allocator has read, and has not answered."""

    def __init__(self, cluster, path, token=None):
        self.link = http.client.HTTPConnection("127.0.0.1", cluster.http_port, PATIENCE_S)
        self.link.request("GET", path, headers={"Authorization": f"Bearer {token or cluster.token}"})
        cluster.get("/healthz")
        assert not self.answered()

    def answered(self):
        return bool(select.select([self.link.sock], [], [], 0)[0])

    def answer(self, status=200):
        with contextlib.closing(self.link):
            response = self.link.getresponse()
            body = json.loads(response.read())
        assert response.status == status, body
        return body
