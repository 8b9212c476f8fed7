"""The `sublet` command, as a user runs it against real daemons."""
import base64
import contextlib
import json
import os
import pty
import re
import select
import signal
import socket

import pytest

from harness import PATIENCE_S, alive, wait_for
from harness.processes import SOURCE

SMALL = ("--cpus", "0.1", "--memory", "32M")
ALONE = {"SUBLET_URL": None, "SUBLET_TOKEN": None}


@pytest.fixture
def node(cluster):
    cluster.add_agent()
    return cluster


@pytest.fixture
def gate(cluster):
    """A shell command that blocks until the test calls gate.open()."""
    class Gate:
        path = cluster.folder / "gate"
        wait = f"until [ -e {path} ]; do sleep 0.02; done"

        def open(self):
            self.path.touch()

    return Gate()


def read_until(stream, wanted):
    """What an unfinished process has printed, once it includes `wanted`."""
    seen = b""
    while wanted.encode() not in seen:
        assert select.select([stream], [], [], PATIENCE_S)[0], f"no '{wanted}' in {seen}"
        more = os.read(stream.fileno(), 65536)
        assert more, f"the stream ended with no '{wanted}' in {seen}"
        seen += more
    return seen.decode()


def finish(process):
    out, err = process.communicate(timeout=PATIENCE_S)
    return process.returncode, out, err


def submit(cluster, script, *flags):
    done = cluster.cli("submit", *SMALL, *flags, "--", "sh", "-c", script)
    assert (done.returncode, done.stderr) == (0, "") and re.fullmatch(r"\d+\n", done.stdout)
    return done.stdout.strip()


def test_the_manual_has_every_command(cluster):
    manual = (SOURCE / "docs/commands.md").read_text()
    commands = re.findall(r"^  ([a-z]+(?: [a-z]+)?)  ", cluster.cli("--help").stdout, re.M)
    assert {"up", "run", "token revoke"} <= set(commands)
    for command in commands:
        done = cluster.cli(*command.split(), "--help")
        assert done.returncode == 0 and f"sublet {command}" in manual
        assert "--json" in done.stdout


def test_run_is_exact_and_keeps_the_streams_apart(node):
    data = bytes(range(256)) * 4001
    (node.folder / "data").write_bytes(data)
    done = node.cli("run", *SMALL, "--", "sh", "-c", "cat data; tail -c 300001 data >&2; exit 7", text=False)
    assert (done.returncode, done.stdout == data, done.stderr == data[-300001:]) == (7, True, True)
    logs = node.cli("logs", node.listing("jobs")[0]["id"], text=False)
    assert (logs.returncode, logs.stdout == data, logs.stderr == done.stderr) == (0, True, True)


def test_a_job_gets_the_directory_and_environment_but_not_the_token(node):
    script = 'pwd; echo "$KEPT|$ADDED|${SUBLET_TOKEN-none}"'
    done = node.cli("run", *SMALL, "--env", "ADDED=b=c", "sh", "-c", script, env={"KEPT": "é $(x)"})
    assert done.stdout == f"{node.folder}\né $(x)|b=c|none\n"
    assert node.token not in node.cli("show", "--json", node.listing("jobs")[0]["id"]).stdout
    assert node.cli("run", *SMALL, "--cwd", "..", "pwd", "-P").stdout == f"{node.folder.parent}\n"


@pytest.mark.parametrize("daemon", ["allocator", "agent"])
def test_run_streams_at_once_and_across_a_restart(node, gate, daemon):
    run = node.spawn_cli("run", *SMALL, "--", "sh", "-c", f"echo before; {gate.wait}; echo after; exit 3")
    assert read_until(run.stdout, "\n") == "before\n"
    victim = node.allocator if daemon == "allocator" else node.agents[0]
    victim.kill()
    gate.open()
    victim.start()
    assert finish(run)[:2] == (3, "after\n")


def test_run_announces_an_eviction_and_the_restart(cluster):
    cluster.add_agent(memory="256M")
    owner = cluster.owner(memory_mib=256)
    board = cluster.switchboard()
    script = f"echo attempt $SUBLET_ATTEMPT; exec {cluster.programs.workload} {board.path}"
    run = cluster.spawn_cli("run", "--cpus", "0.1", "--memory", "128M", "--", "sh", "-c", script)
    board.process().ask("grow 110")
    owner.process().ask("grow 180")
    assert re.search(r"was evicted: .*\d+ MiB", read_until(run.stderr, "back in line"))
    owner.finish()
    read_until(run.stderr, "restarted on n1")
    board.process(attempt=2).tell("exit 0")
    assert finish(run)[:2] == (0, "attempt 1\nattempt 2\n")
    job = cluster.listing("jobs")[-1]["id"]
    assert cluster.cli("logs", job).stdout == "attempt 2\n"
    assert cluster.cli("logs", job, "--attempt", "1").stdout == "attempt 1\n"
    assert "was evicted" in cluster.cli("show", job).stdout


def test_run_says_why_it_waits(node):
    owner = node.owner(memory_mib=1024)
    run = node.spawn_cli("run", *SMALL, "--class", "guaranteed", "echo", "done")
    said = read_until(run.stderr, "\n")
    assert f"is waiting: {node.listing('jobs')[-1]['waiting']['message'][:12]}" in said
    owner.finish()
    status, out, err = finish(run)
    assert (status, out) == (0, "done\n") and "started" in err


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_cancels_the_job_and_its_last_words_arrive(node, gate, number):
    script = f"trap 'echo bye; exit' TERM; echo $$; {gate.wait}"
    run = node.spawn_cli("run", *SMALL, "--", "sh", "-c", script)
    pid = int(read_until(run.stdout, "\n"))
    run.send_signal(number)
    assert finish(run)[:2] == (128 + number, "bye\n")
    assert node.listing("jobs")[0]["state"] == "cancelled" and not alive(pid)


def test_ctrl_c_cancels_a_job_that_still_waits(cluster):
    run = cluster.spawn_cli("run", *SMALL, "--count", "1000000", "--wait-for-node", "true")
    wait_for(lambda: cluster.listing("jobs"), "the job to arrive")
    run.send_signal(signal.SIGINT)
    assert finish(run)[:2] == (130, "")
    assert cluster.listing("jobs")[0]["state"] == "cancelled"


def test_ctrl_c_works_while_the_reader_is_stalled(node, gate):
    run = node.spawn_cli("run", *SMALL, "--", "sh", "-c", f"head -c 1000000 /dev/zero; {gate.wait}")
    assert select.select([run.stdout], [], [], PATIENCE_S)[0]
    run.send_signal(signal.SIGINT)
    wait_for(lambda: node.listing("jobs", "&state=cancelled"), "the job to be cancelled")
    assert finish(run)[0] == 130


def test_run_explains_what_the_command_cannot(node):
    done = node.cli("run", *SMALL, "--", "sh", "-c", "head -c 200M /dev/zero | tail")
    assert done.returncode > 128 and "ran out of memory" in done.stderr and "--memory" in done.stderr
    done = node.cli("run", *SMALL, "no-such-command")
    assert done.returncode == 127
    assert re.fullmatch(r"sublet: .*could not start.*no-such-command.*\n", done.stderr)
    done = node.cli("run", "--cpus", "17", "true")
    assert done.returncode == 125 and "--wait-for-node" in done.stderr


def test_run_with_a_count_keeps_the_order_and_reports_the_first_failure(node):
    done = node.cli("run", *SMALL, "--count", "3", "--", "sh", "-c", "echo $SUBLET_INDEX; exit $SUBLET_INDEX")
    assert (done.returncode, done.stdout) == (1, "0\n1\n2\n")
    assert "container 2 exited with status 2" in done.stderr
    assert node.cli("logs", node.listing("jobs")[0]["id"], "--index", "1").stdout == "1\n"


def test_logs_follows_a_job_from_before_its_start(cluster, gate):
    job = submit(cluster, f"echo one; {gate.wait}; echo two >&2", "--wait-for-node")
    assert "has not started" in cluster.cli("logs", job).stderr
    logs = cluster.spawn_cli("logs", "-f", job)
    cluster.add_agent()
    assert read_until(logs.stdout, "\n") == "one\n"
    gate.open()
    status, out, err = finish(logs)
    assert (status, out) == (0, "") and err.endswith("two\n")


def test_wait_fails_unless_all_succeeded_and_says_why(node, gate):
    good, bad, slow = submit(node, "true"), submit(node, "exit 4"), submit(node, gate.wait)
    done = node.cli("wait", good)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    done = node.cli("wait", bad, good)
    assert done.returncode == 1 and f"job {bad} exited with status 4" in done.stderr
    assert node.cli("wait", "--timeout", "100ms", slow).returncode == 124
    done = node.cli("wait", slow, "999")
    assert done.returncode == 1 and "999" in done.stderr
    assert node.cli("cancel", "999", slow).returncode == 1
    done = node.cli("wait", slow)
    assert done.returncode == 1 and "was cancelled" in done.stderr


def test_a_submission_whose_answer_is_lost_is_retried_and_makes_one_job(cluster):
    with socket.create_server(("127.0.0.1", 0)) as relay:
        relay.settimeout(PATIENCE_S)
        process = cluster.spawn_cli("submit", "--url", f"http://127.0.0.1:{relay.getsockname()[1]}", *SMALL,
                                    "--wait-for-node", "true")
        for delivered in False, True:
            with relay.accept()[0] as near, socket.create_connection(("127.0.0.1", cluster.http_port)) as far:
                while ready := select.select([near, far], [], [], PATIENCE_S)[0]:
                    data = ready[0].recv(65536)
                    if not data or (ready[0] is far and not delivered):
                        break
                    (far if ready[0] is near else near).sendall(data)
    (job,) = cluster.listing("jobs")
    assert finish(process)[:2] == (0, f"{job['id']}\n")


def test_every_command_speaks_json(node):
    def ask(*arguments):
        done = node.cli("--json", *arguments)
        assert done.returncode == 0, done.stderr
        return [json.loads(line) for line in done.stdout.splitlines()]

    piece, job = ask("run", *SMALL, "echo", "hi")
    assert (base64.b64decode(piece["stdout"]), job["state"]) == (b"hi\n", "succeeded")
    assert ask("logs", job["id"])[0]["stdout"] == piece["stdout"]
    for command in "show", "wait", "cancel":
        assert [answer["id"] for answer in ask(command, job["id"])] == [job["id"]]
    (second,) = ask("submit", *SMALL, "true")
    assert [item["id"] for item in ask("jobs")[0]["jobs"]] == [job["id"], second["id"]]
    assert ask("status")[0]["node_counts"]["ready"] == 1
    assert ask("nodes")[0]["nodes"][0]["name"] == "n1"
    assert ask("events", job["id"])[0]["events"] == node.events(job=job["id"])


def test_long_lists_are_whole_in_json_and_say_when_they_are_cut(cluster):
    job = submit(cluster, "true", "--wait-for-node", "--count", "2500")
    containers = json.loads(cluster.cli("show", "--json", job).stdout)["containers"]
    assert [container["index"] for container in containers] == list(range(2500))
    assert "--all" in cluster.cli("show", job).stderr
    newest = [cluster.submit(["true"], wait_for_node=True).id for _ in range(60)][-50:]
    done = cluster.cli("jobs")
    assert [line.split()[0] for line in done.stdout.splitlines()[1:]] == newest and "--all" in done.stderr


def test_status_sets_booked_against_used_and_lent(node):
    node.owner(cpus=16, memory_mib=1024)
    node.borrower(cpus=4, memory_mib=256)
    status = node.cli("status").stdout
    assert re.search(r"Booked by owners +16 +#+ +100% +1 GiB +#+ +100%\n  really used .* \.+ +0%\n", status)
    assert re.search(r"Lent to borrowers +4 +#+\.+ +25% +256 MiB", status)
    assert "1 owner and 1 borrower, asking for 1.25x the CPUs and 1.25x the memory" in status
    assert re.search(r"n1 +ready +16 +16 +\S+ +4 +1 GiB +1 GiB .* 256 MiB", node.cli("nodes").stdout)


def test_events_are_followed_across_a_restart(cluster):
    events = cluster.spawn_cli("events", "--follow")
    first = submit(cluster, "true", "--wait-for-node")
    read_until(events.stdout, f"job {first}")
    cluster.allocator.kill()
    cluster.start_allocator()
    second = submit(cluster, "true", "--wait-for-node")
    assert f"job {first}" not in read_until(events.stdout, f"job {second}")
    events.terminate()
    finish(events)


def test_a_token_works_until_it_is_revoked(cluster):
    token = {"SUBLET_TOKEN": cluster.cli("token", "create").stdout}
    (listed,) = json.loads(cluster.cli("token", "list", "--json", env=token).stdout)["tokens"]
    assert token["SUBLET_TOKEN"].strip() not in cluster.cli("token", "list").stdout
    assert cluster.cli("token", "revoke", listed["id"]).returncode == 0
    for env in token, {"SUBLET_TOKEN": None}:
        done = cluster.cli("token", "list", env=env)
        assert done.returncode == 1 and "SUBLET_TOKEN" in done.stderr


def on_terminal(cluster, *arguments, **env):
    ours, theirs = pty.openpty()
    with os.fdopen(ours, "rb", buffering=0) as screen:
        process = cluster.spawn_cli(*arguments, stdout=theirs, env=env)
        os.close(theirs)
        shown = b""
        with contextlib.suppress(OSError):
            while more := screen.read(65536):
                shown += more
    assert finish(process)[0] == 0
    return shown.decode()


def test_escapes_reach_only_a_terminal_and_are_never_a_users(node):
    job = node.submit(["no-such-\x1b[2J"]).wait()["id"]
    for command in ["jobs"], ["show", job], ["events"]:
        assert "\x1b" not in node.cli(*command).stdout + on_terminal(node, *command, NO_COLOR="1")
    coloured = on_terminal(node, "show", job)
    assert "\x1b[31mfailed" in coloured and "\\x1b[2J" in coloured and "\x1b[2J" not in coloured
    assert "\x1b" not in node.cli("wait", job).stderr


def test_a_closed_pipe_is_no_error_but_a_full_disk_is(node, gate):
    reader, writer = os.pipe()
    os.close(reader)
    for command in ["status"], ["events", "-f"], ["run", *SMALL, "sh", "-c", f"echo hi; {gate.wait}"]:
        done = node.cli(*command, stdout=writer)
        assert (done.returncode, done.stderr) == (0, "")
    os.close(writer)
    wait_for(lambda: node.listing("jobs", "&state=cancelled"), "the job without a reader to be cancelled")
    with open("/dev/full", "w") as full:
        done = node.cli("status", stdout=full)
    assert done.returncode == 1 and "No space left" in done.stderr


def test_an_absent_allocator_has_its_own_status(cluster):
    done = cluster.cli("status", "--url", f"unix:{cluster.folder}/none.sock")
    assert done.returncode == 3 and "none.sock" in done.stderr
    assert cluster.cli("run", "--url", f"unix:{cluster.folder}/none.sock", "true").returncode == 125


def start_up(cluster, *flags):
    """`cluster` lends its folder as the home, and clears away what is left."""
    up = cluster.spawn_cli("up", "--json", "--cgroup", "off", *flags, env=ALONE)
    return up, json.loads(read_until(up.stdout, "\n"))


def test_up_is_found_keeps_its_jobs_and_says_what_it_leaves(usual_ports, cluster, gate):
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):
            stack.enter_context(socket.create_server(("127.0.0.1", 7421)))
        up, facts = start_up(cluster, "--cpus", "3", "--memory", "2G", "--resource", "gpu=1")
    assert facts["state"] == f"{cluster.folder}/.local/state/sublet" and not facts["http"].endswith(":7421")
    assert facts["node"]["capacity"] == {"cpus": 3, "memory_mib": 2048, "gpu": 1}
    assert cluster.cli("run", "echo", "hello", env=ALONE).stdout == "hello\n"
    second = cluster.cli("up", env=ALONE)
    assert second.returncode == 1 and "already running" in second.stderr

    run = cluster.spawn_cli("run", "sh", "-c", f"echo $$; {gate.wait}; echo end", env=ALONE)
    pid = int(read_until(run.stdout, "\n"))
    up.send_signal(signal.SIGINT)
    status, _, err = finish(up)
    assert status == 0 and "job 2 (1 guaranteed)" in err and alive(pid)

    up, _ = start_up(cluster)
    gate.open()
    assert finish(run)[:2] == (0, "end\n")
    up.terminate()
    assert "nothing is left running" in finish(up)[2]


def test_up_reports_a_daemons_complaint_and_leaves_nothing(usual_ports, cluster):
    before = set(cluster.offspring.pids())
    done = cluster.cli("up", "--memory", "512", env=ALONE)
    assert done.returncode != 0 and "no unit" in done.stderr
    assert set(cluster.offspring.pids()) == before


def test_killing_up_stops_its_daemons(usual_ports, cluster):
    before = set(cluster.offspring.pids())
    up, _ = start_up(cluster)
    started = set(cluster.offspring.pids()) - before
    assert len(started) >= 3
    up.kill()
    finish(up)
    wait_for(lambda: not any(map(alive, started)), "the daemons to stop")
