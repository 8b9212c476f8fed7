"""What the API takes and answers. docs/api.md says what each field means."""
from notation import (FLAG, ID, INTEGER, NUMBER, TEXT, TIME, Fields, Schema, array, choice, mapping, named,
                      nullable, record, request)

R = named("Resources", {**record({"cpus memory_mib": NUMBER}), "additionalProperties": INTEGER,
                        "description": "The other fields are countable resources, such as gpu."})
ASKED = named("AskedResources", {**record({"cpus? memory_mib?": NUMBER, "memory?": TEXT}),
                                 "additionalProperties": INTEGER})
WORDS = array(TEXT)
STATE = named("State", choice("pending running succeeded failed cancelled"))
JOB_CLASS = named("JobClass", choice("flexible guaranteed opportunistic"))

ERROR = named("Error", record({"error": record({
    "code": choice("""bad_json invalid_field invalid_query invalid_header unknown_user unknown_queue
        unknown_reservation unauthenticated bad_token forbidden cross_origin not_found method_not_allowed
        idempotency_conflict queue_stopped node_connected backup_failed no_master job_ended no_config
        reservation_over output_gone too_large no_node_fits bad_config too_many_jobs too_many_reservations
        internal not_supported too_many_waiting store_unavailable node_unreachable shutting_down plan_full
        user_quota user_average_quota unknown_job not_retryable not_running no_input overloaded"""),
    "message summary? resource?": TEXT, "stage?": INTEGER, "needed? available?": NUMBER,
    "at? earliest?": nullable(TIME)})}))

LOAD: Fields = {
    "capacity lendable held outside_used": R,
    "watch": nullable(record({"nodes harvestable_memory_mib_seconds": INTEGER, "lendable mean_lendable": R,
                              "watched_seconds harvestable_cpu_seconds": NUMBER})),
    "guaranteed opportunistic": named("ClassLoad", record({"containers": INTEGER, "allocated used": R})),
    "waiting_owners": record({"containers": INTEGER, "cpus": NUMBER}),
    "oversubscription": record({"cpus memory": NUMBER})}

NODE = named("Node", record(LOAD, {
    "name version lend": TEXT, "state": choice("ready draining lost"), "connected pressure": FLAG,
    "drain": nullable(record({"cause": choice("admin health_check launch_faults"),
                              "reason": nullable(TEXT)})),
    "silent_seconds": NUMBER, "isolation": choice("cgroup2 cgroup1 none"), "labels": WORDS,
    "predicted_peak": R, "risk": nullable(NUMBER), "miss_rate": record({"cpus memory": nullable(NUMBER)}),
    "forecasts": record({"cpus memory": INTEGER})}))

QUEUE_SUMMARY: Fields = {
    "name": TEXT, "parent": nullable(TEXT), "leaf": FLAG, "state": choice("running stopped draining"),
    "level": nullable(NUMBER), "guarantee maximum allocated borrowed": R, "jobs pending_containers": INTEGER}

QUEUE = named("Queue", record(QUEUE_SUMMARY, {
    "admitted_jobs": INTEGER, "masters master_limit reserved": R, "order": choice("fifo fair"),
    "preemptable reservable": FLAG,
    "limits": record({
        "min_user_percent max_master_percent": NUMBER,
        "user_limit_factor reservation_max_percent reservation_average_percent": nullable(NUMBER),
        "max_jobs max_jobs_per_user max_running_jobs max_running_jobs_per_user reservation_window_s":
            nullable(INTEGER)}),
    "users": array(record({"user": TEXT, "weight": NUMBER, "jobs": INTEGER,
                           "allocated borrowed limit": R}))}))

STATUS = named("Status", record(LOAD, {
    "version": TEXT, "node_counts": record({"ready draining lost": INTEGER}), "silent_nodes": INTEGER,
    "pending": record({"containers": INTEGER, "requested": R}),
    "loop": record({"lag_ms pass_ms longest_pass_ms": NUMBER, "overloaded": FLAG}),
    "totals": record({"promotions demotions evictions owners_killed": INTEGER,
                      "owner_last_killed_at": nullable(TIME),
                      "harvested_cpu_seconds wasted_cpu_seconds": NUMBER}),
    "queues": array(named("QueueSummary", record(QUEUE_SUMMARY))), "nodes": array(NODE)}))

HISTORY = named("History", record({
    "now": TIME, "step_s": INTEGER,
    "points": array(record({"time": TIME, "capacity booked owners borrowers outside": R}))}))

NODE_MAP = named("NodeMap", record({"columns": WORDS, "nodes": array(array({"oneOf": [TEXT, INTEGER]}))}))

HEADROOM = named("Headroom", record({
    "queue version": TEXT, "reservation": nullable(ID), "user": nullable(TEXT), "share": NUMBER,
    "headroom largest reclaimable borrowable": R, "fits?": INTEGER}))

ATTEMPT: Fields = {
    "attempt": INTEGER, "class": nullable(choice("guaranteed opportunistic")), "node message": nullable(TEXT),
    "pid exit_code": nullable(INTEGER), "started_at finished_at": nullable(TIME),
    "reason": nullable(choice("exited out_of_memory evicted cancelled launch_failed node_fault declined "
                              "node_lost superseded time_limit dependency_failed")),
    "cpu_seconds peak_memory_mib": nullable(NUMBER)}

CONTAINER = named("Container", record(ATTEMPT, {
    "index evictions": INTEGER, "state": STATE, "used": R, "item": nullable(TEXT),
    "hold": nullable(record({"node": TEXT, "resources": R, "complete": FLAG})),
    "attempts?": array(named("Attempt", record(ATTEMPT)))}))

JOB_SUMMARY: Fields = {
    "id": ID, "name cwd?": nullable(TEXT), "user queue": TEXT, "reservation": nullable(ID), "state": STATE,
    "class": JOB_CLASS, "priority count": INTEGER, "requeue master cancelling": FLAG, "resources": R,
    "require command?": WORDS, "submitted_at": TIME, "started_at finished_at": nullable(TIME),
    "counts": record({"pending guaranteed opportunistic succeeded failed cancelled": INTEGER}),
    "array message output? error?": nullable(TEXT), "max_parallel": nullable(INTEGER),
    "after after_any after_failure": array(ID), "nodes exclude": WORDS, "retries": INTEGER,
    "held exclusive_cores stdin? slurm_variables?": FLAG, "retry_delay_s": NUMBER, "warn_signal": TEXT,
    "time_limit_s grace_s cpu_seconds peak_memory_mib": nullable(NUMBER),
    "reason": nullable(choice("dependency_failed")), "waiting": nullable(record({"code message": TEXT}))}
JOB_DETAILS: Fields = {"version": TEXT, "env?": mapping(TEXT), "script?": nullable(TEXT)}
LISTED_JOB = named("JobSummary", record(JOB_SUMMARY))
JOB = named("Job", record(JOB_SUMMARY, JOB_DETAILS, {"containers": array(CONTAINER), "next": nullable(TEXT)}))
CHANGED_JOB = named("ChangedJob", record(JOB_SUMMARY, JOB_DETAILS, {"retried? signalled?": INTEGER}))
CANCELLED = named("Cancelled", record({"cancelled": array(ID), "forbidden": INTEGER, "next": nullable(TEXT)}))

SIGNAL_NAME: Schema = {"oneOf": [TEXT, INTEGER]}
UPDATE = named("Update", request({"priority?": INTEGER, "queue?": TEXT, "time_limit_s?": nullable(NUMBER)}))
SIGNAL = named("Signal", request({"signal": SIGNAL_NAME, "index?": INTEGER}))
INPUT = named("Input", request({"offset": INTEGER, "data?": {**TEXT, "format": "byte"}, "eof?": FLAG}))

BATCH: Fields = {"count?": INTEGER, "resources?": ASKED, "cwd?": TEXT, "env?": mapping(TEXT)}
ADDITION = named("Addition", request(BATCH, {"command?": WORDS}))
SUBMISSION = named("Submission", request(BATCH, {
    "command? require? items? nodes? exclude?": WORDS, "class?": JOB_CLASS, "reservation?": ID,
    "queue? name? user? script? array? output? error?": TEXT, "priority? max_parallel? retries?": INTEGER,
    "after? after_any? after_failure?": array(ID), "retry_delay_s? time_limit_s? grace_s?": NUMBER,
    "warn_signal?": SIGNAL_NAME,
    "master? requeue? wait_for_node? held? exclusive_cores? stdin? slurm_variables?": FLAG}))

SUMS: Fields = {
    "jobs attempts lost_attempts": INTEGER,
    "run_seconds asked_cpu_seconds used_cpu_seconds borrowed_cpu_seconds lost_cpu_seconds": NUMBER,
    "asked_memory_mib_seconds used_memory_mib_seconds peak_memory_mib": NUMBER}
REPORT_KEY = choice("user queue name")
REPORT = named("Report", record({
    "by": REPORT_KEY, "from to": TIME, "complete": FLAG, "total": record(SUMS),
    "rows": array(record(SUMS, {
        "key": nullable(TEXT),
        "suggestion": nullable(record({"job": ID, "name": nullable(TEXT), "asked resources": R}))}))}))

WHY = named("Why", record({"job": ID, "state": STATE, "reasons": array(record({
    "code message remedy": TEXT, "needed available": nullable(R)}))}))

OUTPUT = named("Output", record({"attempt": INTEGER, "stdout stderr": {**TEXT, "format": "byte"},
                                 "ended": FLAG}))

STAGE_ORDER = named("StageOrder", choice("all any sequence sequence_no_gap"))
STEPS = array(named("PlanStep", record({"start end": TIME, "resources": R})))
PLAN = named("Plan", record({"queue": TEXT, "capacity": R, "from to": TIME, "plan": STEPS}))
BOOKING = named("Booking", request({
    "queue? name? user?": TEXT, "arrival? deadline?": TIME, "order?": STAGE_ORDER, "period_s?": INTEGER,
    "stages": array(request({"resources?": ASKED, "count? gang? duration_s": INTEGER}))}))
RESERVATION = named("Reservation", record({
    "id": ID, "name": nullable(TEXT), "user queue": TEXT, "state": choice("booked ended deleted"),
    "arrival deadline start end booked_at": TIME, "finished_at": nullable(TIME), "order": STAGE_ORDER,
    "period_s jobs": INTEGER, "at_risk": FLAG, "plan": STEPS, "peak amount guarantee allocated borrowed": R,
    "stages": array(record({"resources": R, "count gang duration_s": INTEGER}))}))

EVENT = named("Event", record({
    "id": ID, "time": TIME, "job": nullable(ID), "index attempt": nullable(INTEGER),
    "kind": choice("""submitted started held promoted demoted evicted requeued ended finished node_joined
        node_lost node_drained node_resumed node_removed reservation changed"""),
    "node message": nullable(TEXT)}))

TOKEN = named("Token", record({"id": ID, "user token?": TEXT, "admin": FLAG, "created_at": TIME,
                               "expires_at": nullable(TIME)}))
