"""GPUs and exclusive cores, on the host itself and on machines that hwloc is told to see."""
import os
from pathlib import Path

import pytest
from harness import wait_for

SETS = 'cpuset="0x1" complete_cpuset="0x1" nodeset="0x1" complete_nodeset="0x1"'
TWO_GPUS = f"""<?xml version="1.0" encoding="UTF-8"?>
<topology version="2.0">
<object type="Machine" os_index="0" {SETS} allowed_cpuset="0x1" allowed_nodeset="0x1">
  <object type="NUMANode" os_index="0" {SETS}/>
  <object type="PU" os_index="0" {SETS}/>
  <object type="PCIDev" pci_busid="0000:02:00.0" pci_type="0300 [1a03:2000] [0000:0000] 41"/>
  <object type="PCIDev" pci_busid="0000:17:00.0" pci_type="0302 [10de:20b5] [10de:1533] a1"/>
  <object type="PCIDev" pci_busid="0000:65:00.0" pci_type="0302 [10de:20b5] [10de:1533] a1"/>
</object>
</topology>
"""


def add_agent_seeing(cluster, monkeypatch, **variables):
    plain = cluster.environment()
    with monkeypatch.context() as patch:
        patch.setattr(cluster, "environment", lambda: {**plain, **variables})
        return cluster.add_agent()


def devices_of(job):
    entries = Path(f"/proc/{job.process().pid}/environ").read_text().split("\0")
    return dict(entry.split("=", 1) for entry in entries if entry)["CUDA_VISIBLE_DEVICES"]


def test_two_jobs_on_a_two_gpu_node_never_share_a_device(cluster, monkeypatch):
    (cluster.folder / "host.xml").write_text(TWO_GPUS)
    agent = add_agent_seeing(cluster, monkeypatch, HWLOC_XMLFILE=str(cluster.folder / "host.xml"))
    assert cluster.node()["capacity"]["gpu"] == 2
    greedy = {"env": {"CUDA_VISIBLE_DEVICES": "0,1"}}
    first, second = (cluster.owner(countable={"gpu": 1}, **greedy) for _ in range(2))
    assert [devices_of(job) for job in (first, second, cluster.owner(**greedy))] == ["0", "1", ""]

    third = cluster.workload("guaranteed", countable={"gpu": 1})
    agent.kill()
    agent.start()
    assert third.get()["state"] == "pending"
    second.finish()
    assert devices_of(third) == "1"

    first.finish()
    borrower = cluster.borrower("opportunistic", countable={"gpu": 1})
    assert devices_of(borrower) == "0"
    assert devices_of(cluster.owner(countable={"gpu": 1})) == "0"
    assert borrower.container()["evictions"] == 1


def test_exclusive_cores_lie_within_one_numa_node(cluster, monkeypatch):
    agent = add_agent_seeing(cluster, monkeypatch, HWLOC_SYNTHETIC="pack:2 numa:1 core:4 pu:2")
    for cpus, expected in (3, "12-15"), (6, "2-7"), (1, "0-1"):
        job = cluster.owner(cpus=cpus, exclusive_cores=True)
        assert f"job {job.id} container 0 attempt 1 has CPUs {expected} to itself" in agent.log
        agent.stop()
        agent.start()


def test_others_leave_a_pinned_core_and_come_back(cluster, backend):
    everywhere = os.sched_getaffinity(0)
    siblings = {Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list").read_text()
                for cpu in everywhere}
    if len(siblings) < 2:
        pytest.skip("needs two cores")
    agent = cluster.add_agent()
    earlier = cluster.owner().process()
    job = cluster.owner(cpus=1, exclusive_cores=True)
    own = os.sched_getaffinity(job.process().pid)
    later = cluster.borrower("opportunistic").process()
    assert own < everywhere
    assert os.sched_getaffinity(earlier.pid) == os.sched_getaffinity(later.pid) == everywhere - own

    agent.kill()
    job.process().tell("exit 0")
    agent.start()
    wait_for(lambda: os.sched_getaffinity(earlier.pid) == os.sched_getaffinity(later.pid) == everywhere,
             "the core to be shared again")


def test_thread_counts_follow_the_request(cluster):
    cluster.add_agent()
    result = cluster.cli("run", "--cpus", "2.5", "--memory", "32M", "--", "printenv", "OMP_NUM_THREADS")
    assert result.stdout == "3\n"
