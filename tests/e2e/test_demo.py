"""`sublet demo` tells the truth, and leaves nothing behind however it ends."""
import json
import os
import re
import signal
import urllib.request
from pathlib import Path

import pytest

from harness import PATIENCE_S, alive, cgroups, wait_for


class Demo:
    """The demo, in a folder and a cgroup of its own. `cluster` lends its user and its clearing up."""

    def __init__(self, cluster, *flags):
        self.cluster, options = cluster, {}
        if cluster.backend == "none":
            flags += ("--cgroup", "off")
        else:
            cluster.enclosures.append(cgroups.Enclosure())
            options["preexec_fn"] = cluster.enclosures[-1].join
        self.process = cluster.spawn_cli("demo", *flags, env={"TMPDIR": str(cluster.folder)}, **options)
        self.story = self.process.stderr if "--json" in flags else self.process.stdout

    def read_until(self, pattern):
        """Each of the demo's steps has its own deadline, so this cannot hang."""
        told = ""
        for line in self.story:
            told += line
            if match := re.search(pattern, line):
                return match
        raise AssertionError(f"no '{pattern}' in: {told}{self.process.stderr.read()}")

    def finish(self):
        out, err = self.process.communicate(timeout=PATIENCE_S)
        assert not list(self.cluster.folder.glob("sublet-demo-*"))
        wait_for(lambda: not any(map(alive, self.cluster.offspring.pids())), "the demo's processes to end", 5)
        assert not [left for enclosure in self.cluster.enclosures for left in enclosure.contents()]
        return self.process.returncode, out, err


@pytest.fixture
def stage(bare_cluster):
    """With an allocator that has no part in it, but that the environment points to."""
    bare_cluster.start_allocator()
    bare_cluster.offspring.older.add(bare_cluster.allocator.pid)
    yield bare_cluster
    assert bare_cluster.listing("jobs") == []
    bare_cluster.offspring.older.remove(bare_cluster.allocator.pid)


def fetch(url):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=PATIENCE_S) as answer:
        return json.load(answer)


def test_the_story_is_what_really_happens(stage, backend):
    demo = Demo(stage, "--json")
    url = demo.read_until(r"Status JSON: (http://127\.0\.0\.1:\d+/v1/status)")[1]
    pids = [int(demo.read_until(r"runs as a borrower, pid (\d+)")[1]) for _ in range(2)]
    assert all(b"demo-work" in Path(f"/proc/{pid}/cmdline").read_bytes() for pid in pids)
    status = fetch(url)
    assert status["oversubscription"]["memory"] == 1.5 and status["nodes"][0]["isolation"] == backend

    victim = int(demo.read_until(r"batch\[(\d)\] was evicted")[1])
    assert [alive(pid) for pid in pids] == [index != victim for index in range(2)]
    survivor = pids[1 - victim]
    demo.read_until(f"promoted to an owner in place: pid {survivor} before, pid {survivor} now")
    assert alive(survivor)
    extra = float(demo.read_until(r"Extra work done: (\S+) CPU-seconds")[1])

    code, out, _ = demo.finish()
    facts = json.loads(out)
    totals = facts["status"]["totals"]
    assert (code, totals["evictions"], totals["promotions"]) == (0, 1, 1)
    assert (facts["promoted"]["pid"], facts["promoted"]["attempt"]) == (survivor, 1)
    assert extra == pytest.approx(totals["harvested_cpu_seconds"] - totals["wasted_cpu_seconds"], abs=0.051)
    assert facts["extra_cpu_seconds"] > 0


def test_the_room_of_an_owner_that_exits_is_owned_without_being_lent_first(cluster):
    """The demo's last step, many times over. A cold owner counts at its request, so none can borrow early."""
    cluster.add_agent("n1", "--warmup", "1h", memory="256M")
    owner = cluster.owner(memory_mib=160)
    for _ in range(30):
        heir = cluster.workload("flexible", memory_mib=160)
        owner.finish()
        heir.process()
        owner = heir
    assert cluster.status()["totals"]["promotions"] == 0


def test_ctrl_c_leaves_nothing(stage):
    demo = Demo(stage)
    demo.read_until("runs as a borrower")
    demo.process.send_signal(signal.SIGINT)
    assert demo.finish()[0] == 130


def test_a_closed_pipe_leaves_nothing(stage):
    demo = Demo(stage)
    demo.read_until("runs as pid")
    demo.process.stdout.close()
    demo.process.stdout = None
    assert demo.finish() == (0, None, "")


def test_it_fails_when_an_owner_dies(stage):
    demo = Demo(stage)
    os.kill(int(demo.read_until(r"'web' .* runs as pid (\d+)")[1]), signal.SIGKILL)
    code, out, err = demo.finish()
    assert code == 1 and "the demo failed: the job 'web'" in err and "Extra work" not in out


@pytest.mark.backends("none")
def test_its_processes_end_even_if_it_is_killed(stage, backend):
    demo = Demo(stage)
    demo.read_until("runs as pid")
    demo.process.kill()
    demo.process.communicate(timeout=PATIENCE_S)
    wait_for(lambda: not any(map(alive, stage.offspring.pids())), "the demo's processes to end")
