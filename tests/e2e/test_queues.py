"""The queue tree as an operator meets it: checking, reloading, access lists, labels and why."""
import grp
import json
import pwd
import signal
import subprocess

from harness import wait_for
from harness.queues import HALVES, error_of, reload, size, token_of

TREE = """
# The tree of the manual.
queue "research" { guarantee = "50%" }
queue "research-lab" { guarantee = "25%" }
queue "research.ml" {
    guarantee = "cpus=2,memory=128M"
    maximum = "50%"
    order = fair
    max_jobs = 2
    user_weights = {"alice=2"}
}
"""


def post_job(cluster, token=None, **fields):
    return cluster.request("POST", "/v1/jobs", {"command": ["true"], **fields}, token=token or cluster.token)


def states(cluster):
    return {queue["name"]: queue["state"] for queue in cluster.listing("queues")}


def test_a_file_is_checked_without_an_allocator(bare_cluster):
    def check(text, *flags):
        bare_cluster.config.write_text(text)
        program = bare_cluster.programs.prefix / "libexec/sublet/sublet-config"
        return subprocess.run([program, "check", bare_cluster.config, *flags], capture_output=True, text=True)

    assert check(TREE).stdout.split("\n\n")[1].splitlines() == [
        "queue research: guarantee 50%, maximum 100%",
        "    queue research.ml: guarantee cpus=2,memory=128 MiB, maximum 50%",
        "      order: fair", '      user_weights: {"alice":2}', "      max_jobs: 2",
        "queue research-lab: guarantee 25%, maximum 100%"]
    assert [queue["name"] for queue in json.loads(check("", "--json").stdout)["queues"]] == ["default"]
    bad = check(TREE.replace("fair", "unfair"))
    assert (bad.returncode, bad.stdout) == (1, "") and bad.stderr.startswith(f"{bare_cluster.config}:8: ")


def test_the_tree_is_listed_flat_with_its_users(bare_cluster):
    cluster = bare_cluster
    cluster.start_allocator(TREE)
    cluster.add_agent(cpus=16, memory="1G")
    job = cluster.owner(queue="research.ml", cpus=1, memory_mib=32)
    other = cluster.owner(queue="research-lab")
    first = cluster.get("/v1/queues?limit=2")
    second = cluster.get(f"/v1/queues?limit=2&after={first['next']}")
    parent, _, leaf = first["queues"] + second["queues"]
    assert second["next"] is None and leaf == cluster.get("/v1/queues/research.ml")
    assert not parent["leaf"]
    assert (size(parent["guarantee"]), size(parent["allocated"])) == ((8, 512), (1, 32))
    assert (leaf["parent"], leaf["level"], leaf["order"]) == ("research", 0.5, "fair")
    assert (size(leaf["guarantee"]), size(leaf["maximum"])) == ((2, 128), (8, 512))
    assert (leaf["limits"]["max_jobs"], leaf["limits"]["max_running_jobs"]) == (2, None)
    me = job.get()["user"]
    assert [(user["user"], size(user["allocated"])) for user in leaf["users"]] == [(me, (1, 32))]
    assert [j["id"] for j in cluster.listing("jobs", "&queue=research.ml")] == [job.id]
    assert [j["id"] for j in cluster.listing("jobs", f"&queue=research-lab&user={me}")] == [other.id]
    assert error_of(cluster.request("GET", "/v1/queues/nowhere")) == (404, "not_found")
    assert error_of(post_job(cluster, queue="research")) == (400, "unknown_queue")
    cluster.owner(queue="research.ml")
    assert error_of(post_job(cluster, queue="research.ml")) == (429, "too_many_jobs")


def test_a_reload_is_all_or_nothing(bare_cluster):
    cluster = bare_cluster
    cluster.start_allocator(HALVES)
    answer = reload(cluster, 'queue "c" {}\n# Too much:\nqueue "d" {\n  guarantee = "101%"\n}\n')
    assert error_of(answer) == (422, "bad_config")
    assert answer.json["error"]["message"].startswith(f"{cluster.config}:4: queue 'd': guarantee: ")
    cluster.allocator.process.send_signal(signal.SIGHUP)
    wait_for(lambda: cluster.allocator.log.count("allocator.conf:4:") == 2, "the signal's error")
    assert states(cluster) == {"a": "running", "b": "running"}

    cluster.config.write_text('queue "c" { stopped = true }')
    plain_user = token_of(cluster, "daemon")
    assert error_of(cluster.request("POST", "/v1/reload", token=plain_user)) == (403, "forbidden")
    assert "c" not in states(cluster)
    cluster.allocator.process.send_signal(signal.SIGHUP)
    wait_for(lambda: states(cluster) == {"c": "stopped"}, "the signal to reload")
    assert error_of(post_job(cluster, queue="c")) == (409, "queue_stopped")


def test_without_a_file_there_is_nothing_to_reload(cluster):
    assert error_of(cluster.request("POST", "/v1/reload")) == (409, "no_config")


def test_a_removed_queue_drains_even_across_a_restart(bare_cluster):
    cluster = bare_cluster
    cluster.start_allocator(HALVES)
    cluster.add_agent()
    running = cluster.owner(queue="a", memory_mib=768)
    waiting = cluster.workload("guaranteed", queue="a", memory_mib=768)
    assert reload(cluster, 'queue "b" { guarantee = "100%" }').json == {"reloaded": True, "queues": 2}
    assert error_of(post_job(cluster, queue="a")) == (409, "queue_stopped")
    cluster.allocator.kill()
    cluster.start_allocator()
    assert states(cluster) == {"a": "draining", "b": "running"}
    running.finish()
    waiting.running_as("guaranteed")
    waiting.finish()
    assert states(cluster) == {"b": "running"}


def test_access_lists_and_default_queues(bare_cluster):
    cluster = bare_cluster
    group = grp.getgrgid(pwd.getpwnam("nobody").pw_gid).gr_name
    cluster.start_allocator(f"""
        queue "open" {{ default_for = {{"*"}} }}
        queue "team" {{ submit = {{"@{group}"}} administer = {{"daemon"}} }}
        queue "team.work" {{ default_for = {{"@{group}"}} }}
        queue "team.shut" {{ submit = {{}} }}""")
    member, leader, outsider = (token_of(cluster, user) for user in ("nobody", "daemon", "bin"))
    members_job, outsiders_job = (post_job(cluster, token).json for token in (member, outsider))
    assert (members_job["queue"], outsiders_job["queue"]) == ("team.work", "open")
    assert cluster.request("GET", "/v1/headroom", token=member).json["queue"] == "team.work"
    assert error_of(post_job(cluster, outsider, queue="team.work")) == (403, "forbidden")
    assert error_of(post_job(cluster, member, queue="team.shut")) == (403, "forbidden")
    assert post_job(cluster, leader, queue="team.shut").status == 201
    assert post_job(cluster, queue="team.shut").status == 201

    def cancel(job, token):
        return cluster.request("DELETE", f"/v1/jobs/{job['id']}", token=token)

    assert cancel(members_job, outsider).status == cancel(outsiders_job, leader).status == 403
    cancelled = cancel(members_job, leader).json
    assert cancelled["state"] == "cancelled" and "command" not in cancelled


def test_a_job_runs_only_where_its_labels_are(cluster):
    cluster.add_agent("n1")
    cluster.add_agent("n2", "--label", "fast", "--label", "rack-2")
    job = cluster.workload("guaranteed", require=["fast", "rack-2"], count=3, memory_mib=512)
    assert [job.wait_container(index, state="running")["node"] for index in range(2)] == ["n2", "n2"]
    assert job.get()["require"] == ["fast", "rack-2"] and job.container(2)["state"] == "pending"
    answer = post_job(cluster, require=["slow"])
    assert error_of(answer) == (422, "no_node_fits") and "slow" in answer.json["error"]["message"]
    for labels in "fast", ["a,b"], [1], list("abcdefghi"):
        assert error_of(post_job(cluster, require=labels)) == (400, "invalid_field")


def test_why_gives_the_numbers_and_the_remedy(bare_cluster):
    cluster = bare_cluster
    cluster.start_allocator('queue "a" { guarantee = "25%" maximum = "cpus=5" }')
    cluster.add_agent()
    first = cluster.owner(cpus=4)
    second = cluster.workload("guaranteed", cpus=3)
    why = cluster.request("GET", f"{second.path}/why", token=None).json
    reason = why["reasons"][0]
    assert (why["job"], why["state"], reason["code"]) == (second.id, "pending", "queue_maximum")
    assert (reason["needed"]["cpus"], reason["available"]["cpus"]) == (3, 1)
    assert "maximum" in reason["remedy"] and "3 CPUs" in reason["message"]
    first.finish()
    second.running_as("guaranteed")
    assert cluster.get(f"{first.path}/why")["reasons"] == cluster.get(f"{second.path}/why")["reasons"] == []
    assert error_of(cluster.request("GET", "/v1/jobs/99/why")) == (404, "not_found")
