"""How `sublet` behaves on a terminal and in a pipe."""
import os
import re
import signal

import pytest

from harness import wait_for
from harness.queues import HALVES
from harness.terminal import Terminal, plain

LONG_NAME = "a name that is far too long for a narrow terminal, and has 'é' in it " * 2


@pytest.fixture
def busy(bare_cluster):
    """Its jobs are 1, an owner; 2, a borrower; 3, which waits; and 4, which failed."""
    cluster = bare_cluster
    cluster.start_allocator(HALVES)
    cluster.add_agent("n1", "--resource", "gpu=2", "--label", "fast-disks")
    cluster.owner(queue="a", cpus=2, name=LONG_NAME)
    cluster.borrower("opportunistic", queue="b", name="lodger")
    cluster.submit(["true"], queue="b", cpus=100, wait_for_node=True)
    cluster.submit(["no-such-command"], queue="a", count=2).wait()
    return cluster


LOOKS = (["status"], ["nodes"], ["queues"], ["queues", "a"], ["headroom", "-q", "a"], ["jobs"], ["show", 1],
         ["show", 4], ["why", 3], ["report"], ["report", "--by", "name"], ["top", "--once"])


@pytest.mark.parametrize("columns", [60, 80])
def test_tables_fit_a_terminal_and_are_whole_in_a_pipe(busy, columns):
    for command in *LOOKS, ["--help"], ["report", "--help"]:
        terminal = Terminal(busy, *command, columns=columns, NO_COLOR="1")
        assert terminal.finish() == 0 and "\x1b" not in terminal.shown
        assert max(map(len, terminal.shown.splitlines())) <= columns, terminal.shown
    assert LONG_NAME.strip() in busy.cli("jobs").stdout
    assert max(map(len, busy.cli("jobs", env={"COLUMNS": str(columns)}).stdout.splitlines())) <= columns


def test_no_command_colours_a_pipe_or_minds_a_closed_one(busy):
    reader, writer = os.pipe()
    os.close(reader)
    for command in LOOKS:
        assert "\x1b" not in busy.cli(*command, env={"TERM": "xterm"}).stdout
    for command in *LOOKS, ["--help"], ["report", "--csv"], ["top", "--interval", "1s"], ["hold", 3]:
        done = busy.cli(*command, stdout=writer)
        assert (done.returncode, done.stderr) == (0, ""), command
    os.close(writer)


def test_a_mistyped_value_suggests_the_right_one(cluster):
    for command, meant in ((["jobs", "--state", "pending,runing"], "running"),
                           (["report", "--by", "users"], "user"), (["show", 1, "--state", "fail"], "failed")):
        done = cluster.cli(*command)
        assert done.returncode == 2 and f"did you mean '{meant}'?" in done.stderr


def test_wait_draws_its_progress_only_on_a_terminal(cluster):
    cluster.add_agent()
    sweep, other = cluster.workload("guaranteed", count=3), cluster.workload("guaranteed")
    terminal, piped = Terminal(cluster, "wait", sweep.id, other.id), cluster.spawn_cli("wait", other.id)
    terminal.expect(r"\r\[\.{20}\] 0/4, 4 running")
    other.finish()
    sweep.process(1).tell("exit 3")
    terminal.expect(r"\r\[#{10}\.{10}\] 2/4, 1 failed, 2 running")
    for index in 0, 2:
        sweep.process(index).tell("exit 0")
    assert terminal.finish() == 1
    assert re.search(rf"\r +\rsublet: job {sweep.id} failed: 2 succeeded, 1 failed\n", terminal.shown)
    assert re.search(r"\r\[#{20}\] 4/4, 1 failed, \w+\n$", terminal.shown)
    assert piped.communicate() == ("", "") and piped.returncode == 0
    quiet = Terminal(cluster, "wait", "--quiet", other.id)
    assert (quiet.finish(), quiet.shown) == (0, "")


def test_top_follows_the_cluster_and_the_terminal(busy):
    terminal = Terminal(busy, "top", "--interval", "200ms", rows=30)
    terminal.expect(r"1 owner, 1 borrower, 1 waiting(.|\n)*\nn1 +ready +1[23]% (.|\n)*\n +2 .* lodger\n")
    busy.request("DELETE", "/v1/jobs/2")
    terminal.expect("No borrowers")
    busy.allocator.stop()
    terminal.expect("The allocator does not answer")
    busy.start_allocator()
    busy.request("DELETE", "/v1/jobs/3")
    terminal.expect("0 waiting")
    terminal.type("q")
    assert terminal.finish() == 0 and terminal.echoes and terminal.shown.endswith("\x1b[?1049l")

    terminal = Terminal(busy, "top", "--interval", "1h", columns=120)
    terminal.expect("No borrowers")
    terminal.resize(60, 8)
    wait_for(lambda: terminal.read() and terminal.shown.count("\x1b[H") == 2, "a new picture")
    terminal.type("\x03")
    assert terminal.finish() == 128 + signal.SIGINT and terminal.echoes
    lines = plain(terminal.shown.split("\x1b[H")[-1]).split("\n")
    assert len(lines) == 8 and max(map(len, lines)) <= 60
