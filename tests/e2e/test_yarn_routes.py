"""YARN's read routes, read in the ways of Datadog's check, a Go exporter and the Python client."""
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import wait_for
from harness.queues import error_of

ROOT = "/ws/v1/cluster"
TREE = """queue "lab" { guarantee = "50%" maximum = "75%" }
queue "lab.ml" { guarantee = "50%" min_user_percent = 25 user_limit_factor = 2 max_jobs = 7 }
queue "default" { guarantee = "50%" }
"""
APP_COUNTS = "appsSubmitted appsCompleted appsPending appsRunning appsFailed appsKilled".split()
CLUSTER_INTEGERS = APP_COUNTS + """reservedMB availableMB allocatedMB totalMB reservedVirtualCores
    availableVirtualCores allocatedVirtualCores totalVirtualCores containersAllocated containersReserved
    containersPending totalNodes activeNodes lostNodes unhealthyNodes decommissionedNodes
    rebootedNodes""".split()
NODE_INTEGERS = """lastHealthUpdate usedMemoryMB availMemoryMB usedVirtualCores availableVirtualCores
    numContainers""".split()
APP_INTEGERS = """startedTime finishedTime elapsedTime allocatedMB allocatedVCores runningContainers
    memorySeconds vcoreSeconds""".split()
QUEUE_NUMBERS = """capacity maxCapacity usedCapacity absoluteCapacity absoluteMaxCapacity absoluteUsedCapacity
    numApplications resourcesUsed.memory resourcesUsed.vCores""".split()
LEAF_NUMBERS = """numPendingApplications numActiveApplications numContainers userLimit userLimitFactor
    maxApplications maxApplicationsPerUser AMResourceLimit.memory AMResourceLimit.vCores usedAMResource.memory
    usedAMResource.vCores userAMResourceLimit.memory userAMResourceLimit.vCores""".split()


@pytest.fixture
def busy(bare_cluster):
    """Its jobs are named after their states in YARN."""
    bare_cluster.start_allocator(TREE)
    bare_cluster.add_agent()
    bare_cluster.submit(["true", "hush"], name="FINISHED", env={"KEY": "hush"}).wait()
    bare_cluster.submit(["/no/such/hush"], name="FAILED").wait()
    bare_cluster.submit(["true"], name="KILLED", cpus=100, wait_for_node=True).cancel()
    bare_cluster.submit(["true"], name="ACCEPTED", cpus=100, count=3, wait_for_node=True)
    bare_cluster.owner(name="RUNNING", queue="lab.ml", cpus=2.25, memory_mib=128)
    return bare_cluster


def read(cluster, path):
    answer = cluster.request("GET", path, token=None)
    assert answer.status == 200 and answer.headers["Content-Type"] == "application/json", answer.body
    assert b"hush" not in answer.body and b":null" not in answer.body
    return answer.json


def values(thing, paths, *types):
    """Those at these dotted paths, each of one of the types."""
    found = []
    for path in paths:
        value = thing
        for key in path.split("."):
            value = value[key]
        assert type(value) in types, f"{path} is {value!r}"
        found.append(value)
    return found


def test_as_datadogs_check(busy):
    values(read(busy, f"{ROOT}/metrics")["clusterMetrics"], CLUSTER_INTEGERS, int)
    apps = {app["name"]: app for app in read(busy, f"{ROOT}/apps")["apps"]["app"]}
    assert len(apps) == 5 and all(app["state"] == name for name, app in apps.items())
    values(apps["RUNNING"], APP_INTEGERS + ["progress"], int, float)
    values(apps["RUNNING"], ["applicationTags", "applicationType", "queue", "user"], str)
    (node,) = read(busy, f"{ROOT}/nodes")["nodes"]["node"]
    assert values(node, NODE_INTEGERS, int)[1:] == [128, 896, 2, 14, 1] and node["id"] == "n1"
    assert node["lastHealthUpdate"] == pytest.approx(time.time() * 1000, abs=120_000)

    root = read(busy, f"{ROOT}/scheduler")["scheduler"]["schedulerInfo"]
    assert (root["type"], root["queueName"]) == ("capacityScheduler", "root")
    assert values(root, ["capacity", "maxCapacity", "usedCapacity"], int, float) == [100, 100, 14.063]
    # It descends into every top queue, leaf or not.
    queues = {queue["queueName"]: queue for top in root["queues"]["queue"]
              for queue in [top, *top["queues"]["queue"]]}
    assert {name: values(queue, QUEUE_NUMBERS, int, float) for name, queue in queues.items()} == {
        "default": [50, 100, 0, 50, 100, 0, 1, 0, 0],
        "lab": [50, 75, 28.125, 50, 75, 14.063, 1, 128, 2],
        "ml": [50, 100, 56.25, 25, 75, 14.063, 1, 128, 2]}
    assert values(queues["ml"], LEAF_NUMBERS, int, float)[:6] == [0, 1, 1, 25, 2, 7]
    assert values(queues["default"], LEAF_NUMBERS, int, float)[:3] == [1, 0, 0]


def test_as_the_go_exporter_with_the_totals_of_the_status(busy):
    """Go refuses a whole answer for one fraction in an integer field."""
    busy.borrower("opportunistic", cpus=0.25, name="borrower")
    metrics, status = read(busy, f"{ROOT}/metrics")["clusterMetrics"], busy.status()
    values(metrics, metrics, int)
    for unit, key in ("MB", "memory_mib"), ("VirtualCores", "cpus"):
        assert metrics["total" + unit] == status["capacity"][key]
        assert metrics["allocated" + unit] == round(status["guaranteed"]["allocated"][key])
        assert metrics["pending" + unit] == status["pending"]["requested"][key]
        parts = sum(metrics[part + unit] for part in ("available", "allocated", "reserved"))
        assert parts == metrics["total" + unit]
    assert metrics["containersAllocated"] == status["guaranteed"]["containers"] == 1
    assert metrics["containersPending"] == status["pending"]["containers"] == 3
    assert metrics["activeNodes"] == metrics["totalNodes"] == status["node_counts"]["ready"] == 1
    assert values(metrics, APP_COUNTS, int) == [6, 1, 1, 2, 1, 1]

    (node,) = read(busy, f"{ROOT}/nodes?states=RUNNING")["nodes"]["node"]
    values(node, NODE_INTEGERS + ["numQueuedContainers"], int)
    values(node, ["rack", "state", "nodeHostName", "version"], str)
    values(node, ["memUtilization", "cpuUtilization"], int, float)
    assert node["numRunningOpportContainers"] == status["opportunistic"]["containers"] == 1
    owner, borrower = read(busy, f"{ROOT}/apps?states=RUNNING")["apps"]["app"]
    values(owner, APP_INTEGERS + ["clusterId", "launchTime", "priority"], int)
    assert values(owner, ["queueUsagePercentage", "clusterUsagePercentage"], float) == [56.25, 14.063]
    assert (owner["allocatedMB"], borrower["allocatedMB"]) == (metrics["allocatedMB"], 0)
    assert borrower["allocatedOpportunisticMB"] == status["opportunistic"]["allocated"]["memory_mib"]

    assert busy.request("POST", "/v1/nodes/n1/drain").status == 200
    assert read(busy, f"{ROOT}/nodes?states=RUNNING") == {"nodes": {"node": []}}
    assert read(busy, f"{ROOT}/metrics")["clusterMetrics"]["decommissioningNodes"] == 1


def test_as_the_python_client(busy):
    read(busy, "/cluster")
    assert read(busy, f"{ROOT}/info")["clusterInfo"]["haState"] == "ACTIVE"
    assert read(busy, f"{ROOT}/nodes/n1")["node"]["totalResource"] == {"memory": 1024, "vCores": 16}

    def names(query):
        return " ".join(app["name"] for app in read(busy, f"{ROOT}/apps?{query}")["apps"]["app"])

    everything = "ACCEPTED RUNNING KILLED FAILED FINISHED"
    (app,) = read(busy, f"{ROOT}/apps?state=RUNNING")["apps"]["app"]
    assert {query: (names(query), wanted) for query, wanted in {
        "user.name=x&deSelects=resourceRequests&applicationTypes=spark,sublet": everything,
        "states=failed%2CKILLED": "KILLED FAILED", "states=RUNNING&states=FAILED": "RUNNING FAILED",
        "states=NEW": "", "finalStatus=SUCCEEDED": "FINISHED", "limit=3": "ACCEPTED RUNNING KILLED",
        "queue=root.lab.ml": "RUNNING", f"user={app['user']}": everything, "user=else": "",
        f"startedTimeBegin={app['startedTime']}&states=RUNNING,FAILED": "RUNNING", "startedTimeEnd=1": "",
        "finishedTimeBegin=1": "KILLED FAILED FINISHED", "name=FAILED": "FAILED",
        "applicationTypes=SPARK": "", "applicationTags=x": "",
    }.items() if names(query) != wanted} == {}

    path = f"{ROOT}/apps/{app['id']}"
    wait_for(lambda: read(busy, path)["app"]["memorySeconds"] >= 128, "the job to run for a second")
    busy.request("DELETE", "/v1/jobs/5")
    job = busy.get("/v1/jobs/5?wait=60")["containers"][0]
    seconds = job["finished_at"] - job["started_at"]
    assert read(busy, path)["app"]["memorySeconds"] == pytest.approx(128 * seconds, abs=2)

    for bad in "apps?states=ASLEEP", "apps?limit=0", "apps?startedTimeBegin=x", "nodes?states=UP":
        assert error_of(busy.request("GET", f"{ROOT}/{bad}")) == (400, "invalid_query")
    for missing in "apps/application_1_0005", "apps/5", "nodes/n9":
        assert error_of(busy.request("GET", f"{ROOT}/{missing}")) == (404, "not_found")
    for method, other in [("GET", f"{ROOT}/appstatistics"), ("POST", f"{ROOT}/apps"),
                          ("PUT", f"{path}/state"), ("POST", f"{ROOT}/apps/new-application")]:
        assert error_of(busy.request(method, other)) == (501, "not_supported")


def test_a_stranger_gets_a_shorter_list_of_apps(cluster):
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(lambda _: cluster.submit(["true"]), range(1001)))
    assert len(cluster.request("GET", f"{ROOT}/apps", token=None).json["apps"]["app"]) == 1000
    assert len(cluster.get(f"{ROOT}/apps")["apps"]["app"]) == 1001


def test_closed_reading_covers_the_routes_for_monitors(bare_cluster):
    bare_cluster.start_allocator("anonymous_read = false")
    for path in ["/metrics", "/openapi.json", "/cluster", ROOT,
                 *(f"{ROOT}/{name}" for name in ("info", "metrics", "scheduler", "nodes", "apps"))]:
        assert bare_cluster.request("GET", path, token=None).status == 401
        assert bare_cluster.request("GET", path).status == 200
    for path in f"{ROOT}/nodes/n1", f"{ROOT}/apps/application_1_0001":
        assert bare_cluster.request("GET", path, token=None).status == 401
