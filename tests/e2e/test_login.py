"""sublet login and logout."""
import http.server
import json
import os
import pty
import subprocess
import termios
import threading

import pytest

from harness import PATIENCE_S, wait_for
from test_access import make_certificate
from test_cli import read_until

ELSEWHERE = {"SUBLET_URL": None, "SUBLET_TOKEN": None}


def sublet(cluster, *arguments, text="", **variables):
    source = cluster.folder / "input"
    source.write_text(text)
    with source.open() as stdin:
        return cluster.cli(*arguments, env={**ELSEWHERE, **variables}, stdin=stdin)


def saved(cluster):
    return cluster.folder / ".config/sublet/login.json"


def test_a_login_is_verified_saved_used_and_forgotten(cluster):
    refused = sublet(cluster, "login", cluster.url, text="wrong")
    assert refused.returncode == 1 and "token is wrong" in refused.stderr and not saved(cluster).exists()
    token = cluster.cli("token", "create").stdout.strip()
    assert sublet(cluster, "login", cluster.url, text=f"\ufeff{token}\r\n\r\n").returncode == 0
    assert saved(cluster).stat().st_mode & 0o777 == 0o600
    assert sublet(cluster, "token", "list").returncode == 0
    assert sublet(cluster, "token", "list", SUBLET_URL=cluster.url + "/").returncode == 0
    assert "check SUBLET_TOKEN" in sublet(cluster, "token", "list", SUBLET_TOKEN="wrong").stderr
    assert sublet(cluster, "token", "revoke", 1).returncode == 0
    assert "'sublet login' again" in sublet(cluster, "token", "list").stderr
    assert sublet(cluster, "logout").returncode == 0 and not saved(cluster).exists()


def test_the_warning_about_plain_http_comes_before_the_token_is_read(cluster):
    login = cluster.spawn_cli("login", cluster.url, env=ELSEWHERE, stdin=subprocess.PIPE)
    assert "in the clear" in read_until(login.stderr, "\n")
    assert "logged in" in login.communicate(cluster.token, timeout=PATIENCE_S)[0]


def test_the_saved_token_goes_nowhere_else(cluster):
    heard = []

    class Listener(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            heard.append(self.headers["Authorization"])
            self.send_error(404)

    assert sublet(cluster, "login", cluster.url, text=cluster.token).returncode == 0
    with http.server.HTTPServer(("127.0.0.1", 0), Listener) as other:
        threading.Thread(target=other.handle_request, daemon=True).start()
        sublet(cluster, "status", "--url", f"http://127.0.0.1:{other.server_port}")
    assert heard == [None]


def test_a_running_up_comes_before_the_login(cluster):
    assert sublet(cluster, "login", cluster.url, text=cluster.token).returncode == 0
    saved(cluster).write_text(saved(cluster).read_text().replace(cluster.token, "wrong"))
    assert sublet(cluster, "token", "list").returncode == 1
    (cluster.folder / "sublet").symlink_to(cluster.folder)  # Puts the allocator where `up` keeps its own.
    assert sublet(cluster, "token", "list", XDG_STATE_HOME=str(cluster.folder)).returncode == 0


def test_the_prompt_does_not_echo(cluster):
    terminal, device = pty.openpty()
    with open(terminal, "r+b", 0) as keyboard, open(device) as stdin:
        login = cluster.spawn_cli("login", cluster.url, env=ELSEWHERE, stdin=stdin, start_new_session=True)
        wait_for(lambda: not termios.tcgetattr(device)[3] & termios.ECHO, "echo to be turned off")
        keyboard.write(cluster.token.encode() + b"\n")
        assert "logged in" in login.communicate(timeout=PATIENCE_S)[0]
        assert termios.tcgetattr(device)[3] & termios.ECHO


@pytest.mark.parametrize("text, cause, kept", [('{"version": 2}', "newer Sublet", True),
                                               ("{", "damaged", False)])
def test_a_file_that_cannot_be_read_is_named(cluster, text, cause, kept):
    assert sublet(cluster, "login", cluster.url, text=cluster.token).returncode == 0
    saved(cluster).write_text(text)
    assert cause in sublet(cluster, "status").stderr
    sublet(cluster, "login", cluster.url, text=cluster.token)
    assert (saved(cluster).read_text() == text) == kept
    sublet(cluster, "logout")
    assert saved(cluster).exists() == kept


def test_a_login_remembers_its_authority(bare_cluster):
    cluster = bare_cluster
    chain, key = make_certificate(cluster, "head")
    cluster.config.write_text(f'tls_certificate = "{chain}"\ntls_key = "{key}"\n')
    cluster.allocator = cluster.daemon("allocator", "sublet-allocator", [
        "--state", cluster.state, "--config", cluster.config, "--listen", cluster.link_address,
        "--http", f"127.0.0.1:{cluster.http_port}"])
    cluster.allocator.start()
    wait_for(lambda: "is ready" in cluster.allocator.log, "the allocator to serve")
    url = f"https://localhost:{cluster.http_port}"
    assert "--ca-file" in sublet(cluster, "login", url, text=cluster.token).stderr
    assert sublet(cluster, "login", url, "--ca-file", chain.name, text=cluster.token).returncode == 0
    assert json.loads(saved(cluster).read_text())["ca_file"] == os.path.realpath(chain)
    assert sublet(cluster, "token", "list").returncode == 0
