"""An owner that grows gets its memory back, at the least cost to borrowers."""
import itertools
import time

import pytest

from harness import EMULATED, WARMUP_S, alive, stays, wait_for

NODE_MIB = 1024
EVICTION_LINE_MIB = NODE_MIB - NODE_MIB // 16
OWNER_MIB = 640
OVERHEAD_MIB = 8  # Between a workload's request and what it can hold: its code, stack and page tables.
GROWN_MIB = OWNER_MIB - OVERHEAD_MIB
GROWTH_MIB_PER_S = 0 if EMULATED else 1024


def would_lend(cluster, mib):
    """Whether it does once the warm-ups are over."""
    deadline = time.monotonic() + 4 * WARMUP_S

    def lends():
        return cluster.node()["lendable"]["memory_mib"] >= mib

    wait_for(lambda: lends() or time.monotonic() > deadline, "the warm-ups")
    return lends()


def fill_with_borrowers(cluster, sizes):
    """As many as the node admits, each using nearly all of its request. Gives the MiB that each holds."""
    held, sizes = {}, itertools.cycle(sizes)

    def add(requests):
        jobs = {cluster.borrower(memory_mib=mib): mib - OVERHEAD_MIB for mib in requests}
        for job, mib in jobs.items():
            job.process().tell(f"grow {mib}")
        for job in jobs:
            job.process().answer()
        held.update(jobs)
        wait_for(lambda: cluster.node()["opportunistic"]["used"]["memory_mib"] >= sum(held.values()), "use")

    add(itertools.islice(sizes, 6))  # These surely fit, and a busy host leaves each of them little CPU.
    while would_lend(cluster, mib := next(sizes)):
        add([mib])
    return held


def book(cluster):
    """Two idle owners, of which the first will grow."""
    cluster.add_agent(cpus=16, memory=f"{NODE_MIB}M")
    return [cluster.owner(cpus=8, memory_mib=mib) for mib in (OWNER_MIB, NODE_MIB - OWNER_MIB)]


def in_use(held):
    return GROWN_MIB + sum(mib for job, mib in held.items() if alive(job.process().pid))


def check_that_victims_run_again(cluster, owners, borrowers):
    victims = [job for job in borrowers if not alive(job.process().pid)]
    assert victims
    for job in victims:
        job.wait_container(evictions=1)
    for job in owners + [job for job in borrowers if job not in victims]:
        assert job.container()["attempt"] == 1
        job.finish()
    for job in victims:
        job.process(attempt=2)
        job.finish()
        first, second = cluster.get(f"{job.path}/containers/0")["attempts"]
        assert (first["reason"], second["exit_code"]) == ("evicted", 0)
        assert "memory" in first["message"].lower()
        assert job.get()["counts"]["failed"] == 0
    assert cluster.status()["totals"]["evictions"] == len(victims)


@pytest.mark.kernel
@pytest.mark.parametrize("allocator", ["running", "stopped"])
def test_a_growing_owner_survives_and_no_victim_could_be_spared(cluster, backend, allocator):
    owners = book(cluster)
    held = fill_with_borrowers(cluster, [104] if allocator == "running" else [168, 72, 104])
    assert all(alive(job.process().pid) for job in held)
    if allocator == "stopped":
        cluster.allocator.stop()

    owners[0].process().ask(f"grow {GROWN_MIB} {GROWTH_MIB_PER_S}")
    wait_for(lambda: in_use(held) <= EVICTION_LINE_MIB, "the node to be under its eviction line")
    overhead = 2 * (len(held) + len(owners))  # More than each process uses beside what it holds.
    stays(lambda: all(alive(job.process().pid) for job in owners), "the owners live", 2 * WARMUP_S)
    if not EMULATED:
        smallest_victim = min(mib for job, mib in held.items() if not alive(job.process().pid))
        assert in_use(held) + overhead + smallest_victim > EVICTION_LINE_MIB

    if allocator == "stopped":
        cluster.start_allocator()
    check_that_victims_run_again(cluster, owners, held)


@pytest.mark.kernel
@pytest.mark.backends("cgroup2", "cgroup1")
def test_the_kernel_alone_keeps_a_growing_owner_alive(cluster, backend):
    owners = book(cluster)
    held = fill_with_borrowers(cluster, [104])
    cluster.allocator.stop()
    cluster.agents[0].pause()

    owners[0].process().ask(f"grow {GROWN_MIB} {GROWTH_MIB_PER_S}")
    for job in owners:
        job.process().ask("ping")
    wait_for(lambda: in_use(held) < NODE_MIB, "the kernel's victims to be gone")

    cluster.agents[0].resume()
    cluster.start_allocator()
    wait_for(lambda: in_use(held) <= EVICTION_LINE_MIB, "the agent to catch up")
    check_that_victims_run_again(cluster, owners, held)


def test_a_victim_that_may_not_be_requeued_fails(cluster):
    cluster.add_agent(cpus=16, memory="512M")
    owner = cluster.owner(cpus=16, memory_mib=512)
    job = cluster.borrower("opportunistic", memory_mib=128, requeue=False)
    job.process().ask("grow 64")
    owner.process().ask(f"grow 500 {GROWTH_MIB_PER_S}")
    assert job.wait()["state"] == "failed"
    assert job.container()["reason"] == "evicted" and len(job.started()) == 1
    (reason,) = cluster.get(f"{job.path}/why")["reasons"]
    assert reason["code"] == "evicted" and "over the eviction line of 480 MiB" in reason["message"]


def test_why_tells_a_waiting_victim_what_evicted_it(cluster):
    cluster.add_agent(cpus=16, memory="512M")
    owner = cluster.owner(cpus=16, memory_mib=512)
    job = cluster.borrower(memory_mib=128)
    job.process().ask("grow 64")
    owner.process().ask(f"grow 500 {GROWTH_MIB_PER_S}")
    job.wait_container(evictions=1)
    reasons = cluster.get(f"{job.path}/why")["reasons"]
    assert (reasons[0]["code"], reasons[-1]["code"]) == ("no_room", "evicted")
    assert f"was evicted from {cluster.node()['name']}: Memory ran short" in reasons[-1]["message"]


@pytest.mark.kernel
def test_clean_page_cache_evicts_nobody(cluster, backend):
    cluster.add_agent(cpus=16, memory="512M")
    owner = cluster.owner(cpus=16, memory_mib=512)
    borrower = cluster.borrower(memory_mib=160)
    borrower.process().ask("grow 128")
    deadline = time.monotonic() + 4 * WARMUP_S
    while time.monotonic() < deadline:
        owner.process().ask("cache 410")
    assert borrower.process().ask("ping") == 128
    assert cluster.node()["guaranteed"]["used"]["memory_mib"] < 64
    assert cluster.status()["totals"]["evictions"] == 0
