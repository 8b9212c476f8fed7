"""Tokens that expire, closed reading, and HTTPS."""
import codecs
import ssl
import subprocess
import time
import urllib.request
from pathlib import Path

import pytest

from harness import PATIENCE_S, wait_for


def make_certificate(cluster, name):
    """For localhost alone, and its own authority."""
    chain, key = cluster.folder / f"{name}.crt", cluster.folder / f"{name}.key"
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
                    "-nodes", "-subj", f"/CN={name}", "-addext", "subjectAltName=DNS:localhost",
                    "-keyout", key, "-out", chain], check=True, capture_output=True)
    key.chmod(0o644)
    return chain, key


def launch(cluster, config, http="127.0.0.1"):
    cluster.config.write_text(config)
    daemon = cluster.daemon("allocator", "sublet-allocator",
                            ["--state", cluster.state, "--config", cluster.config, "--listen",
                             f"127.0.0.1:{cluster.link_port}", "--http", f"{http}:{cluster.http_port}"])
    daemon.start()
    return daemon


@pytest.fixture
def secure(bare_cluster):
    """The harness itself then uses the socket, which stays plain."""
    cluster, request = bare_cluster, bare_cluster.request
    cluster.chain, key = make_certificate(cluster, "head")
    for path in cluster.chain, key:
        path.write_bytes(codecs.BOM_UTF8 * (path == key) + path.read_bytes().replace(b"\n", b"\r\n").rstrip())
    cluster.request = lambda *arguments, **options: request(*arguments, **options, unix=True)
    cluster.allocator = launch(cluster, f'tls_certificate = "{cluster.chain}"\ntls_key = "{key}"')
    wait_for(lambda: "is ready" in cluster.allocator.log, "the allocator to serve")
    cluster.url = f"https://localhost:{cluster.http_port}"
    return cluster


def test_a_token_expires_and_cannot_be_traded_for_a_longer_one(cluster):
    token = cluster.cli("token", "create", "daemon", "--expires", "1h").stdout.strip()
    [made] = cluster.listing("tokens")
    assert made["expires_at"] == pytest.approx(made["created_at"] + 3600, abs=0.01)
    for wish in {}, {"expires_in_s": 7200}:
        traded = cluster.request("POST", "/v1/tokens", wish, token=token).json
        assert traded["expires_at"] == made["expires_at"]
    brief = cluster.request("POST", "/v1/tokens", {"expires_in_s": 1}, token=token).json
    cluster.allocator.stop()
    cluster.start_allocator()
    assert not any(token.encode() in path.read_bytes() for path in cluster.state.glob("sublet.db*"))
    wait_for(lambda: cluster.request("GET", "/v1/tokens", token=brief["token"]).status == 401, "the expiry")
    assert time.time() >= brief["expires_at"] and "of daemon has expired" in cluster.allocator.log
    assert cluster.request("GET", "/v1/tokens", token=token).status == 200
    for bad in "0s", "soon":
        assert cluster.cli("token", "create", "--expires", bad).returncode == 2
    assert cluster.request("POST", "/v1/tokens", {"expires_in_s": 0}).status == 400


def test_anonymous_reading_can_be_closed(bare_cluster):
    cluster = bare_cluster
    cluster.start_allocator("anonymous_read = false")
    assert cluster.request("GET", "/healthz", token=None).status == 200
    for path in "/status", "/v1/nodes", "/v1/jobs", "/v1/queues", "/v1/events", "/v1/headroom":
        assert cluster.request("GET", path, token=None).status == 401
        assert cluster.request("GET", path).status == cluster.request("GET", path, unix=True).status == 200
    cluster.config.write_text("")
    assert cluster.cli("reload").returncode == 0
    assert cluster.request("GET", "/status", token=None).status == 200


def test_jobs_and_masters_work_over_https(secure):
    trust = {"SUBLET_CA_FILE": str(secure.chain)}
    secure.add_agent()
    result = secure.cli("run", "--memory", "32M", "--", "seq", 100000, env={**trust, "BIG": "x" * 100000})
    assert (result.returncode, result.stdout.split()) == (0, [str(n + 1) for n in range(100000)])
    master = secure.owner(master=True).process()
    variables = Path(f"/proc/{master.pid}/environ").read_text().split("\0")
    assert f"SUBLET_URL=https://127.0.0.1:{secure.http_port}" in variables
    context = ssl.create_default_context(cafile=secure.chain)
    with urllib.request.urlopen(f"{secure.url}/healthz", timeout=PATIENCE_S, context=context) as answer:
        assert answer.status == 200
    with secure.spawn_cli("events", "--follow", env={"SUBLET_URL": f"unix:{secure.socket}"}) as local:
        local.stdout.readline()
        libraries = Path(f"/proc/{local.pid}/maps").read_text()
        local.terminate()
    assert "libcjson" in libraries and "gnutls" not in libraries


def test_a_server_that_cannot_be_verified_is_sent_nothing(secure):
    other, key = make_certificate(secure, "other")
    for authority, host, words in [(None, "localhost", "SUBLET_CA_FILE"),
                                   (other, "localhost", "issuer is unknown"),
                                   (secure.chain, "127.0.0.1", "does not match"),
                                   (key, "localhost", "holds no PEM certificate")]:
        result = secure.cli("submit", "true", env={"SUBLET_CA_FILE": authority and str(authority),
                                                   "SUBLET_URL": f"https://{host}:{secure.http_port}"})
        assert result.returncode == 1 and words in result.stderr
    assert not secure.listing("jobs")


def test_bad_files_for_https_stop_the_start(bare_cluster):
    (chain, _), (_, key) = (make_certificate(bare_cluster, name) for name in ("one", "two"))
    for line, words in [("", "needs both"), (f'tls_key = "{key}"', "do not match"),
                        (f'tls_key = "{key}.gone"', "No such file"), ('tls_key = "key"', "absolute path")]:
        daemon = launch(bare_cluster, f'tls_certificate = "{chain}"\n{line}')
        assert daemon.wait() == 1 and words in daemon.log.splitlines()[-1]


def test_plain_http_beyond_loopback_warns(bare_cluster):
    """The address is reserved for examples. The warning comes before the attempt to bind it."""
    daemon = launch(bare_cluster, "", http="192.0.2.1")
    assert daemon.wait() == 1 and "beyond loopback and has no TLS" in daemon.log
    assert bare_cluster.start_allocator().log.count("no TLS") == 1
