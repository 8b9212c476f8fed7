"""Every route of the API. Usage: operations.py VERSION OUT.c, which writes the OpenAPI document as C."""
import json
import re
import sys
from pathlib import Path
from typing import Any, Optional

import schemas as s
import yarn_schemas as yarn
from notation import (FLAG, ID, INTEGER, NUMBER, TEXT, Fields, Schema, array, choice, components, each,
                      nullable, page, record, request)

paths: dict[str, dict[str, Any]] = {}


def route(line: str, summary: str, answer: Schema, query: Optional[Fields] = None, *,
          body: Optional[Schema] = None, status: int = 200, media: str = "application/json",
          private: bool = False, idempotent: bool = False) -> None:
    """`line` is "OPERATION_ID METHOD PATH". Every method but GET needs an identity, as does `private`."""
    name, method, path = line.split()
    parameters = [{"name": part, "in": "path", "required": True, "schema": TEXT}
                  for part in re.findall(r"{(\w+)}", path)]
    parameters += [{"name": key, "in": "query", "schema": schema} for key, schema in each(query or {})]
    if idempotent:
        parameters.append({"name": "Idempotency-Key", "in": "header", "schema": TEXT})
    operation: dict[str, Any] = {
        "operationId": name, "summary": summary, "parameters": parameters,
        "responses": {str(status): {"description": "Success", "content": {media: {"schema": answer}}},
                      "default": {"$ref": "#/components/responses/Error"}}}
    if body:
        operation["requestBody"] = {"required": "$ref" in body,
                                    "content": {"application/json": {"schema": body}}}
    if private or method != "GET":
        operation["security"] = [{"token": []}]
    paths.setdefault(path, {})[method.lower()] = operation


PAGE: Fields = {"limit": INTEGER, "after": TEXT}
ORDERED: Fields = {**PAGE, "order": choice("oldest newest")}
FILTERED: Fields = {**ORDERED, "state user queue": TEXT}
WAIT: Fields = {"wait": {**NUMBER, "description": "Seconds to wait for news"}}

route("getDashboard GET /", "The dashboard", TEXT, media="text/html")
route("getDashboardFile GET /web/{name}", "A script, style sheet or icon of the dashboard", TEXT, media="*/*")
route("getHealth GET /healthz", "Whether the allocator answers", record({"status": choice("ok")}))
route("getOpenApi GET /openapi.json", "This document", {"type": "object"})
route("getMetrics GET /metrics", "Prometheus's metrics", TEXT, media="text/plain")
route("getStatus GET /v1/status", "The cluster's totals", s.STATUS)
route("getStatusAlias GET /status", "The same as /v1/status", s.STATUS)
route("getHistory GET /v1/history", "The totals over time", s.HISTORY, {"span": INTEGER})

route("listNodes GET /v1/nodes", "List the nodes", page("nodes", s.NODE), PAGE)
route("getNodeMap GET /v1/node-map", "Every node in brief", s.NODE_MAP)
route("getNode GET /v1/nodes/{name}", "One node", s.NODE)
route("drainNode POST /v1/nodes/{name}/drain", "Drain a node", s.NODE, body=request({"reason?": TEXT}))
route("resumeNode POST /v1/nodes/{name}/resume", "Put a node back in service", s.NODE)
route("removeNode DELETE /v1/nodes/{name}", "Forget a node",
      record({"name": TEXT, "state": choice("removed")}))

route("listQueues GET /v1/queues", "List the queues", page("queues", s.QUEUE), PAGE)
route("getQueue GET /v1/queues/{name}", "One queue", s.QUEUE)
route("getPlan GET /v1/queues/{name}/plan", "The sum of a queue's bookings", s.PLAN, {"from to": INTEGER})
route("getHeadroom GET /v1/headroom", "What a user could get now. A countable resource is a parameter too.",
      s.HEADROOM, {"user queue require after": TEXT, "reservation": ID, "cpus memory_mib": NUMBER, **WAIT})

route("submitJob POST /v1/jobs", "Submit a job", s.JOB, body=s.SUBMISSION, status=201, idempotent=True)
route("listJobs GET /v1/jobs", "List the jobs", page("jobs", s.LISTED_JOB),
      {**FILTERED, "name search": TEXT, "borrowing": FLAG})
route("cancelJobs DELETE /v1/jobs", "Cancel the jobs that match", s.CANCELLED,
      {"after state user queue name": TEXT})
route("getJob GET /v1/jobs/{id}", "One job", s.JOB, {**PAGE, **WAIT, "version": TEXT})
route("cancelJob DELETE /v1/jobs/{id}", "Cancel a job", s.JOB)
route("updateJob PATCH /v1/jobs/{id}", "Change a job", s.CHANGED_JOB, body=s.UPDATE)
route("holdJob POST /v1/jobs/{id}/hold", "Start no more of a job's containers", s.CHANGED_JOB)
route("releaseJob POST /v1/jobs/{id}/release", "End a job's hold", s.CHANGED_JOB)
route("retryJob POST /v1/jobs/{id}/retry", "Run again what did not succeed", s.CHANGED_JOB)
route("signalJob POST /v1/jobs/{id}/signal", "Signal running containers", s.CHANGED_JOB, body=s.SIGNAL)
route("passInput POST /v1/jobs/{id}/input", "Pass on a piece of standard input",
      record({"taken": INTEGER, "closed": FLAG}), WAIT, body=s.INPUT)
route("getWhy GET /v1/jobs/{id}/why", "Why a job waits", s.WHY)
route("getOutput GET /v1/jobs/{id}/output", "What a container printed", s.OUTPUT,
      {"index attempt stdout stderr": INTEGER, **WAIT}, private=True)
route("listContainers GET /v1/jobs/{id}/containers", "List a job's containers",
      page("containers", s.CONTAINER), {**PAGE, "state": TEXT})
route("addContainers POST /v1/jobs/{id}/containers", "Add containers to a job that has a master",
      record({"first_index count": INTEGER}), body=s.ADDITION, status=201, idempotent=True)
route("releasePending DELETE /v1/jobs/{id}/containers", "Release the containers that wait to start",
      record({"released": INTEGER}), {"state": choice("pending")})
route("getContainer GET /v1/jobs/{id}/containers/{index}", "One container, with its attempts", s.CONTAINER)
route("releaseContainer DELETE /v1/jobs/{id}/containers/{index}", "Release a container", s.CONTAINER)

route("book POST /v1/reservations", "Book capacity ahead", s.RESERVATION, body=s.BOOKING, status=201)
route("listReservations GET /v1/reservations", "List the reservations", page("reservations", s.RESERVATION),
      FILTERED)
route("getReservation GET /v1/reservations/{id}", "One reservation", s.RESERVATION)
route("changeReservation PUT /v1/reservations/{id}", "Change a booking", s.RESERVATION, body=s.BOOKING)
route("deleteReservation DELETE /v1/reservations/{id}", "Delete a booking", s.RESERVATION)

route("getReport GET /v1/report", "What was asked for, used, borrowed and lost", s.REPORT,
      {"by": s.REPORT_KEY, "from to": NUMBER, "user queue name": TEXT})
route("listEvents GET /v1/events", "What happened, and why", page("events", s.EVENT),
      {**ORDERED, **WAIT, "job": ID, "about": choice("lending")})

route("createToken POST /v1/tokens", "Make a token", s.TOKEN, status=201,
      body=request({"user?": TEXT, "admin?": FLAG, "expires_in_s?": INTEGER}))
route("listTokens GET /v1/tokens", "List the tokens", page("tokens", s.TOKEN), ORDERED, private=True)
route("revokeToken DELETE /v1/tokens/{id}", "Revoke a token", s.TOKEN)
route("getInvitation GET /v1/invitation", "What a new host needs to join",
      record({"key listen": TEXT, "listen_file": nullable(TEXT), "addresses": array(TEXT)}), private=True)
route("replaceJoinKey POST /v1/join-key/replace", "Replace the join key", record({"path": TEXT}))
route("reload POST /v1/reload", "Read the configuration again", record({"reloaded": FLAG, "queues": INTEGER}))
route("backUp POST /v1/backup", "Copy the database and keys",
      record({"path": TEXT, "database_bytes": INTEGER}), body=request({"path?": TEXT}), status=201)

YARN_INFO = record({"clusterInfo": yarn.INFO})
route("yarnProbe GET /cluster", "YARN: whether this ResourceManager is active", YARN_INFO)
route("yarnCluster GET /ws/v1/cluster", "YARN: the same as its info", YARN_INFO)
route("yarnInfo GET /ws/v1/cluster/info", "YARN: start and version", YARN_INFO)
route("yarnMetrics GET /ws/v1/cluster/metrics", "YARN: totals", record({"clusterMetrics": yarn.METRICS}))
route("yarnScheduler GET /ws/v1/cluster/scheduler", "YARN: queues", record({"scheduler": yarn.SCHEDULER}))
route("yarnNodes GET /ws/v1/cluster/nodes", "YARN: nodes",
      record({"nodes": record({"node": array(yarn.NODE)})}), {"states": TEXT})
route("yarnNode GET /ws/v1/cluster/nodes/{name}", "YARN: one node", record({"node": yarn.NODE}))
route("yarnApps GET /ws/v1/cluster/apps", "YARN: jobs", record({"apps": record({"app": array(yarn.APP)})}),
      {"state states finalStatus user queue name applicationTypes applicationTags": TEXT,
       "limit startedTimeBegin startedTimeEnd finishedTimeBegin finishedTimeEnd": INTEGER})
route("yarnApp GET /ws/v1/cluster/apps/{id}", "YARN: one job", record({"app": yarn.APP}))


def document(version: str) -> dict[str, Any]:
    return {
        "openapi": "3.0.3",
        "info": {"title": "Sublet", "version": version,
                 "description": "The allocator's HTTP API. The manual's api.md says what each field means."},
        "security": [{}, {"token": []}],
        "paths": paths,
        "components": {
            "schemas": components,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "responses": {"Error": {"description": "A refusal or a failure",
                                    "content": {"application/json": {"schema": s.ERROR}}}}}}


if __name__ == "__main__":
    text = json.dumps(document(sys.argv[1])) + "\n"
    Path(sys.argv[2]).write_text('#include "allocator/openapi/document.h"\n'
                                 f"const char openapi_document[] = {json.dumps(text)};\n")
