"""sublet invite, sublet-agent join and --check, and daemons of different versions."""
import contextlib
import json
import os
import re
import socket
import struct
import subprocess
import threading
from pathlib import Path

import pytest

from harness import PATIENCE_S, wait_for
from harness.ports import free_ports

ALLOCATOR = "sublet-allocator --state /var/lib/sublet/allocator --config /etc/sublet/allocator.conf"
AGENT_CONF, KEY = "/etc/sublet/agent.conf", "/etc/sublet/join.key"
OPERATORS_LINES = '# Mine.\nallocator = "127.0.0.1:7420"  # old\ncpus = 1\nmemory = "256M"\n'


def start_head(head, config):
    head.write("/etc/sublet/allocator.conf", config)
    daemon = head.start(ALLOCATOR)
    wait_for(lambda: "is ready" in daemon.log, "the allocator to serve")


def ready_nodes(machine):
    nodes = json.loads(machine.run("sublet nodes --json").stdout)["nodes"]
    return {node["name"] for node in nodes if node["state"] == "ready"}


def agent(cluster, *arguments, text=""):
    return subprocess.run([cluster.programs.bin / "sublet-agent", *map(str, arguments)], input=text,
                          text=True, capture_output=True, timeout=PATIENCE_S, env=cluster.environment())


def join(cluster, *arguments, key=None):
    """Its state folder cannot be made, so the agent that it becomes ends at once."""
    return agent(cluster, "join", "--config", cluster.folder / "etc/agent.conf", "--state", "/dev/null/state",
                 *arguments, text=(cluster.state / "join.key").read_text() if key is None else key)


def check(cluster, *arguments):
    """The exit status, and each topic's verdict with its text."""
    result = agent(cluster, "--check", "--state", cluster.folder / "agent-n1", "--key",
                   cluster.state / "join.key", "--allocator", cluster.link_address, *arguments)
    rows = re.findall(r"^(ok|limited|FAILED) +(\S+) +(.*(?:\n .*)?)", result.stdout, re.M)
    return result.returncode, {topic: f"{verdict} {text}" for verdict, topic, text in rows}


def test_two_hosts_join_by_the_printed_command_and_logs_reach_a_fourth(machine):
    head = machine("head")
    named, unnamed = machine("one", f"{head.host.address} head"), machine("two")
    laptop = machine("laptop", f"{head.host.address} head")
    start_head(head, "")
    advice = head.run("sublet invite", status=1)
    assert advice.stdout == "" and "/etc/sublet/allocator.conf" in advice.stderr
    head.stop()
    start_head(head, re.search(r'listen = ".*?"', advice.stderr)[0] + '\nhttp = "0.0.0.0:7421"\n')

    line, = head.run("sublet invite").stdout.splitlines()
    for host in named, unnamed:
        host.write(AGENT_CONF, OPERATORS_LINES)
        host.start(line)
    wait_for(lambda: ready_nodes(head) == {"one", "two"}, "both hosts to join")
    for host, address in (named, "head"), (unnamed, head.host.address):
        assert host.path(AGENT_CONF).read_text() == (OPERATORS_LINES.replace("127.0.0.1", address)
                                                     + f'key = "{KEY}"\n')
        assert host.path(KEY).stat().st_mode & 0o777 == 0o600
        assert os.listdir(host.path("/var/lib/sublet")) == ["agent"]
    assert "The agent would work" in named.run("sublet-agent --check").stdout

    laptop.run("sublet login http://head:7421", text=head.run("sublet token create nobody").stdout)
    # Each waits for the other, and a host has room for only one.
    meeting = head.cluster.folder / "meeting"
    meeting.mkdir()
    meeting.chmod(0o777)
    script = "uname -n; touch $SUBLET_INDEX; until [ -e 0 ] && [ -e 1 ]; do sleep 0.05; done"
    job = laptop.run(f"sublet submit --class guaranteed --count 2 --cpus 1 --memory 64M --cwd {meeting} "
                     f"-- sh -c '{script}'").stdout.strip()
    laptop.run(f"sublet wait {job}")
    assert sorted(laptop.run(f"sublet logs {job}").stdout.split()) == ["one", "two"]
    assert os.listdir(laptop.path("/var/lib")) == []


@pytest.mark.parametrize("listen", ["[::]:7420", "[fd00::1]:7420", "head6:7420"])
def test_a_host_joins_over_ipv6(machine, listen):
    head, host = machine("head", "fd00::1 head6"), machine("one", "fd00::1 head6")
    if not Path("/proc/net/if_inet6").exists():
        pytest.skip("this kernel has no IPv6")
    head.host.ip(f"link add six type veth peer name six netns {host.host.path}")
    for number, end in enumerate((head, host), 1):
        end.host.ip("address flush dev eth0", f"address add fd00::{number}/64 dev six nodad",
                    "link set six up")
    start_head(head, f'listen = "{listen}"\n')
    host.start(head.run("sublet invite").stdout.strip() + " --memory 64M --name six")
    wait_for(lambda: ready_nodes(head) == {"six"}, "the host to join")
    saved = listen.replace("[::]", "[fd00::1]")
    assert f'allocator = "{saved}"' in host.path(AGENT_CONF).read_text()


def test_under_systemd_join_enables_and_restarts_the_unit(machine):
    head, host = machine("head"), machine("one")
    start_head(head, f'listen = "{head.host.address}:7420"\n')
    host.path("/run/systemd/system").mkdir(parents=True)
    host.add_tool("systemctl", 'echo "$2 $3" >>/run/calls; [ ! -e "/run/no-$2" ]')
    line = head.run("sublet invite").stdout
    host.run(line)
    assert host.path("/run/calls").read_text().splitlines()[1:] == ["enable sublet-agent.service",
                                                                    "restart sublet-agent.service"]
    host.write("/run/no-restart", "")
    assert "journalctl" in host.run(line, status=1).stderr


def test_only_admins_invite_and_the_line_is_safe_to_paste(cluster):
    token = cluster.cli("token", "create").stdout.strip()
    assert cluster.request("GET", "/v1/invitation", token=token).status == 403
    assert cluster.request("GET", "/v1/invitation", token=None).status == 401
    assert f"--listen 0.0.0.0:{cluster.link_port}" in cluster.cli("invite").stderr
    key, port = (cluster.state / "join.key").read_text().strip(), cluster.link_port
    for given, shown in {"head": f"head:{port}", "head:9": "head:9", "fd00::1": f"'[fd00::1]:{port}'",
                         "[::1]": f"'[::1]:{port}'", "[::1]:9": "'[::1]:9'"}.items():
        line = cluster.cli("invite", "--address", given).stdout
        assert line == f"echo '{key}' | sudo sublet-agent join {shown}\n"
    refused = cluster.cli("invite", "--address", "it's")
    assert (refused.returncode, refused.stdout) == (2, "")


def test_join_keeps_every_byte_that_it_was_not_asked_to_change(cluster):
    config = cluster.folder / "etc/agent.conf"
    config.parent.mkdir()
    before = ('\ufeff#key = "x"\r\nname = "key = a" /* allocator = b */ LABEL = {"a",\r\n  \'b\'} # c\r\n'
              'label += {"z"}\r\nKey=old\r\ncpus = 2').replace("key = a", "key")
    config.write_bytes(before.encode())
    config.chmod(0o640)
    result = join(cluster, cluster.link_address, "--label", "x", "--label", "y", "--temp", '/${a}"b')
    assert "accepts the key" in result.stdout, result.stderr
    assert config.read_bytes().decode() == (
        '\ufeff#key = "x"\r\nname = "key" /* allocator = b */ label = {"x", "y"} # c\r\n\r\n'
        f'key = "{config.parent}/join.key"\r\ncpus = 2\r\ntemp = "/\\${{a}}\\"b"\r\n'
        f'allocator = "{cluster.link_address}"\r\n')
    assert config.stat().st_mode & 0o777 == 0o640
    assert '/${a}"b' in result.stderr


def test_a_join_that_fails_changes_nothing(cluster):
    old_key = (cluster.state / "join.key").read_text()
    cluster.cli("join-key", "replace")
    for result, cause in [(join(cluster, cluster.link_address, key=old_key), "wrong join key"),
                          (join(cluster, cluster.link_address, key=old_key[:-9]), "cut short"),
                          (join(cluster, cluster.link_address, "--cpus", "many"), "--cpus"),
                          (join(cluster, "head"), "not HOST:PORT"), (join(cluster), "sublet invite")]:
        assert result.returncode != 0 and cause in result.stderr
    assert not (cluster.folder / "etc").exists()


def test_check_makes_no_node_and_leaves_a_running_agent_alone(cluster):
    status, rows = check(cluster)
    assert status == 0 and rows["key"].endswith("accepted")
    assert {"cgroups", "delegation", "cpu.idle", "PSI", "swap"} <= rows.keys()
    assert cluster.listing("nodes") == [] and not (cluster.folder / "agent-n1").exists()

    running = cluster.add_agent()
    owner, old_key = cluster.owner(), cluster.folder / "old.key"
    old_key.write_text((cluster.state / "join.key").read_text())
    cluster.cli("join-key", "replace")
    assert check(cluster, "--key", old_key)[0] == 0
    status, rows = check(cluster, "--key", old_key, "--state", cluster.folder / "new")
    assert status == 1 and rows["allocator"].startswith("ok") and "sublet invite" in rows["key"]
    owner.running_as("guaranteed")
    assert "lost the allocator" not in running.log


def test_check_tells_limits_from_failures(cluster):
    status, rows = check(cluster, "--cgroup", "off")
    assert status == 0 and rows["delegation"].startswith("limited")
    status, rows = check(cluster, "--cgroup", "/no/such", "--allocator", f"127.0.0.1:{free_ports(1)[0]}")
    assert status == 1 and re.match("FAILED .*/no/such", rows["host"]) and "firewall" in rows["allocator"]


@contextlib.contextmanager
def with_version_shifted(cluster, version):
    """A relay to the allocator, through which each daemon sees the other's frames as of this version."""
    def pass_on(source, sink):
        with contextlib.suppress(OSError, struct.error), source.makefile("rb") as stream:
            sink.sendall(stream.read(8))  # nanomsg's greeting. Then each has a length, an id and a frame.
            while header := stream.read(8):
                message = bytearray(stream.read(*struct.unpack(">Q", header)))
                message[4] = version
                sink.sendall(header + message)

    def serve():
        with listener.accept()[0] as near, socket.create_connection(("127.0.0.1", cluster.link_port)) as far:
            threading.Thread(target=pass_on, args=(far, near), daemon=True).start()
            pass_on(near, far)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        yield f"127.0.0.1:{listener.getsockname()[1]}"


@pytest.mark.parametrize("version, agent_says, allocator_says", [(2, "agent", "allocator"),
                                                                 (0, "allocator", "agent")])
def test_daemons_that_cannot_talk_say_which_to_upgrade(cluster, version, agent_says, allocator_says):
    with with_version_shifted(cluster, version) as address:
        status, rows = check(cluster, "--allocator", address)
    assert status == 1 and f"upgrade the {agent_says}" in rows["allocator"]
    assert f"upgrade the {allocator_says}" in cluster.allocator.log


def test_every_program_tells_the_same_version(programs):
    paths = [*programs.bin.iterdir(), *(programs.prefix / "libexec/sublet").iterdir()]
    told = {path.name: subprocess.check_output([path, "--version"], text=True).split() for path in paths}
    version = told["sublet"][1]
    assert re.fullmatch(r"\d+\.\d+\.\d+", version) and told == {name: [name, version] for name in told}
