"""A booked node lends what its owners leave idle, and nothing that they use."""
import pytest

from harness import WARMUP_S, stays, wait_for

pytestmark = pytest.mark.kernel


def waits(job):
    return job.get()["state"] == "pending" and not job.started()


def test_idle_owners_lend_and_status_shows_it(cluster, backend):
    cluster.add_agent(cpus=16, memory="1G")
    for _ in range(2):
        cluster.owner(cpus=8, memory_mib=512).process().ask("grow 20")
    process = cluster.borrower(cpus=4, memory_mib=256).process()
    process.ask("grow 100")
    process.ask("spin 1")

    def measured():
        status = cluster.status()
        owners, borrowers = status["guaranteed"]["used"], status["opportunistic"]["used"]
        return owners["memory_mib"] >= 40 and borrowers["memory_mib"] >= 100 and borrowers["cpus"] and status

    status = wait_for(measured, "the use to be measured")
    for view in status, status["nodes"][0]:
        assert view["capacity"] == view["guaranteed"]["allocated"] == {"cpus": 16, "memory_mib": 1024}
        assert view["opportunistic"]["allocated"] == {"cpus": 4, "memory_mib": 256}
        assert (view["guaranteed"]["containers"], view["opportunistic"]["containers"]) == (2, 1)
        assert view["oversubscription"] == {"cpus": 1.25, "memory": 1.25}
        assert view["guaranteed"]["used"]["memory_mib"] < 60
        assert view["opportunistic"]["used"]["memory_mib"] < 120
        assert view["opportunistic"]["used"]["cpus"] < 1.5
    wait_for(lambda: cluster.status()["totals"]["harvested_cpu_seconds"] > 0, "the work to be counted")


def test_a_new_node_with_idle_owners_lends_half_of_itself(cluster, backend):
    cluster.add_agent(cpus=16, memory="1G")
    cluster.owner(cpus=16, memory_mib=1024)
    wait_for(lambda: (r := cluster.node()["lendable"])["cpus"] >= 8 and r["memory_mib"] >= 512, "an offer")


def test_nothing_is_lent_while_owners_use_the_cpu(cluster, backend):
    cluster.add_agent(cpus=0.5, memory="1G")
    cluster.owner(cpus=0.5, memory_mib=1024).process().ask("spin 2")
    wait_for(lambda: cluster.node()["guaranteed"]["used"]["cpus"] >= 0.4, "the owner to be seen busy")
    wait_for(lambda: cluster.node()["lendable"]["memory_mib"] >= 512 or cluster.node()["pressure"],
             "the owner's warm-up to end")
    job = cluster.workload("flexible", cpus=0.5, memory_mib=32)
    stays(lambda: waits(job), "the job waits", 4 * WARMUP_S)
    assert cluster.node()["lendable"]["cpus"] < 0.25
    assert "can lend" in job.get()["waiting"]["message"]


def test_nothing_is_lent_while_owners_use_the_memory(cluster, backend):
    cluster.add_agent(cpus=16, memory="512M")
    owner = cluster.owner(cpus=16, memory_mib=512)
    owner.process().ask("grow 400")
    wait_for(lambda: cluster.node()["guaranteed"]["used"]["memory_mib"] >= 400, "the owner to be seen full")
    job = cluster.workload("flexible", cpus=1, memory_mib=128)
    stays(lambda: waits(job), "the job waits", 4 * WARMUP_S)
    assert cluster.node()["lendable"]["memory_mib"] < 128
    assert "can lend" in job.get()["waiting"]["message"]
    owner.finish()
    job.running_as("guaranteed")
