"""Counts, countable resources and big jobs."""
from harness import WARMUP_S, alive, stays, wait_for


def test_each_container_of_a_count_runs_once_with_its_index(cluster):
    for name in "n1", "n2":
        cluster.add_agent(name, cpus=4)
    script = 'echo "$SUBLET_JOB $SUBLET_INDEX $SUBLET_ATTEMPT" >>ran'
    job = cluster.submit(["sh", "-c", script], "guaranteed", cpus=1, count=100)
    assert job.wait()["counts"]["succeeded"] == 100
    ran = (cluster.folder / "ran").read_text().splitlines()
    assert sorted(ran) == sorted(f"{job.id} {index} 1" for index in range(100))
    assert {container["node"] for container in job.get()["containers"]} == {"n1", "n2"}


def test_a_million_containers_wait_as_one_job(cluster):
    cluster.add_agent("n1", "--lend", "off", cpus=2)
    job = cluster.workload("flexible", cpus=1, count=1_000_000)
    processes = [job.running_as("guaranteed", index) for index in range(2)]
    assert cluster.status()["pending"]["containers"] == 999_998
    job.cancel()
    assert job.wait()["counts"]["cancelled"] == 1_000_000
    assert not any(alive(process.pid) for process in processes)


def test_a_countable_resource_is_never_lent_twice(cluster):
    cluster.add_agent("n1", "--resource", "gpu=2")
    gpu = {"countable": {"gpu": 1}}
    owner = cluster.owner(**gpu)
    cluster.borrower("opportunistic", **gpu)
    third = cluster.workload("opportunistic", **gpu)
    stays(lambda: third.get()["state"] == "pending", "the idle owner's gpu is not lent", 3 * WARMUP_S)
    assert "gpu" in third.get()["waiting"]["message"]
    owner.finish()
    third.running_as("opportunistic")


def test_an_owner_takes_a_countable_resource_back_before_it_starts(cluster):
    cluster.add_agent("n1", "--resource", "gpu=1")
    bystander = cluster.borrower("opportunistic")
    holder = cluster.borrower("opportunistic", countable={"gpu": 1})
    owner = cluster.workload("guaranteed", countable={"gpu": 1})
    owner.process()
    assert not alive(holder.process().pid)
    holder.wait_container(state="pending", reason="evicted", evictions=1)
    bystander.process().ask("ping")
    owner.finish()
    holder.running_as("opportunistic", attempt=2)


def test_small_jobs_cannot_starve_a_big_one(cluster):
    cluster.add_agent("n1", cpus=16)
    owners = [cluster.owner(cpus=4) for _ in range(4)]
    big = cluster.workload("guaranteed", cpus=16)
    borrower = cluster.borrower(cpus=4)
    small = cluster.workload("guaranteed", cpus=4, count=1000)
    for ended, owner in enumerate(owners[:-1], 1):
        owner.finish()
        wait_for(lambda: cluster.status()["held"]["cpus"] == 4 * ended, "the freed room to be held")
    owners[-1].finish()
    big.running_as("guaranteed")
    assert not small.started() and borrower.container()["class"] == "opportunistic"
    big.finish()
    borrower.wait_container(class_="guaranteed")
    wait_for(lambda: len(small.started()) == 3, "the small jobs to start")
