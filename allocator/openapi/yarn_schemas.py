"""The answers of YARN's read routes. Times are Unix milliseconds, and capacities are percentages."""
from notation import FLAG, INTEGER, NUMBER, TEXT, Fields, array, choice, named, record

RESOURCE = named("YarnResource", record({"memory vCores": INTEGER}))

INFO = named("YarnInfo", record({
    "id startedOn": INTEGER,
    "state haState resourceManagerVersion resourceManagerBuildVersion hadoopVersion hadoopBuildVersion": TEXT
}))

METRICS = named("YarnMetrics", record({
    """appsSubmitted appsPending appsRunning appsCompleted appsFailed appsKilled totalMB allocatedMB
    reservedMB availableMB pendingMB totalVirtualCores allocatedVirtualCores reservedVirtualCores
    availableVirtualCores pendingVirtualCores containersAllocated containersPending containersReserved
    utilizedMBPercent utilizedVirtualCoresPercent totalNodes activeNodes unhealthyNodes decommissioningNodes
    lostNodes decommissionedNodes rebootedNodes shutdownNodes""": INTEGER}))

BRANCH: Fields = {"queueName": TEXT, "capacity maxCapacity usedCapacity": NUMBER,
                  "queues": record({"queue": array({"$ref": "#/components/schemas/YarnQueue"})})}
SCHEDULER = record({"schedulerInfo": record(BRANCH, {"type": choice("capacityScheduler")})})
named("YarnQueue", record(BRANCH, {
    "queuePath type?": TEXT, "state": choice("RUNNING STOPPED"),
    "absoluteCapacity absoluteMaxCapacity absoluteUsedCapacity userLimitFactor?": NUMBER,
    """resourcesUsed minEffectiveCapacity maxEffectiveCapacity AMResourceLimit? userAMResourceLimit?
    usedAMResource?""": RESOURCE,
    """numApplications allocatedContainers pendingContainers numActiveApplications? numPendingApplications?
    numContainers? maxApplications? maxApplicationsPerUser? userLimit?""": INTEGER,
    "preemptionDisabled? intraQueuePreemptionDisabled?": FLAG,
    "users?": record({"user": array(record({"username": TEXT, "userWeight": NUMBER,
                                            "resourcesUsed userResourceLimit": RESOURCE}))})}))

NODE = named("YarnNode", record({
    "id nodeHostName nodeHTTPAddress rack version healthReport": TEXT, "nodeLabels": array(TEXT),
    "state": choice("RUNNING UNHEALTHY DECOMMISSIONING LOST"), "totalResource": RESOURCE,
    """lastHealthUpdate numContainers usedMemoryMB usedVirtualCores availMemoryMB availableVirtualCores
    numRunningOpportContainers usedMemoryOpportGB usedVirtualCoresOpport numQueuedContainers""": INTEGER,
    "memUtilization cpuUtilization": NUMBER,
    "resourceUtilization": record({"nodePhysicalMemoryMB aggregatedContainersPhysicalMemoryMB": INTEGER,
                                   "nodeCPUUsage containersCPUUsage": NUMBER})}))

APP = named("YarnApp", record({
    "id user name queue applicationType applicationTags diagnostics": TEXT,
    "state": choice("ACCEPTED RUNNING FINISHED FAILED KILLED"),
    "finalStatus": choice("UNDEFINED SUCCEEDED FAILED KILLED"),
    "progress queueUsagePercentage clusterUsagePercentage": NUMBER,
    """priority clusterId startedTime launchTime finishedTime elapsedTime runningContainers allocatedMB
    allocatedVCores allocatedOpportunisticMB allocatedOpportunisticVCores memorySeconds?
    vcoreSeconds?""": INTEGER}))
