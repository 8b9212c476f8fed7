#!/usr/bin/env python3
"""A master that runs TASKS copies of a command, as many at a time as its headroom allows.

    sublet run --master --cpus 0.1 --memory 64M -- python3 master.py --cpus 1 --memory-mib 512 20 ./task

Each worker finds its task's number, from 1, in SUBLET_INDEX. The master keeps no state of its own, so if it
is evicted its next attempt carries on.
"""
import argparse
import http.client
import json
import os
import sys
import time
import urllib.error
import urllib.request
from typing import Any

JOB = os.environ.get("SUBLET_JOB", "")
WAIT_S = 5


def call(path: str, body: Any = None, key: str = "") -> Any:
    """GETs, or POSTs a body. Outlasts a restart of the allocator; `key` makes repeating a POST safe."""
    headers = {"Authorization": f"Bearer {os.environ['SUBLET_TOKEN']}"}
    if key:
        headers["Idempotency-Key"] = key
    data = None if body is None else json.dumps(body).encode()
    request = urllib.request.Request(f"{os.environ['SUBLET_URL']}/v1/{path}", data, headers)
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))  # The token is not for a proxy.
    while True:
        try:
            with direct.open(request, timeout=WAIT_S + 30) as answer:
                return json.load(answer)
        except urllib.error.HTTPError as error:
            if error.code != 503:
                sys.exit(f"{path}: {error.read().decode()}")
        except (OSError, http.client.HTTPException) as error:
            print(f"cannot reach {request.full_url}, trying again: {error}", file=sys.stderr)
        time.sleep(1)


def report_events(after: str, wait_s: int) -> str:
    """Prints what the allocator did to the job's containers, and gives the last event's id."""
    for event in call(f"events?job={JOB}&after={after}&wait={wait_s}")["events"]:
        if event["kind"] in ("demoted", "promoted", "evicted"):
            print(f"container {event['index']} was {event['kind']}: {event['message']}", flush=True)
        after = event["id"]
    return after


def run(tasks: int, command: list[str], size: dict[str, float]) -> int:
    """Gives the number of tasks that did not succeed."""
    headroom = f"headroom?cpus={size['cpus']}&memory_mib={size['memory_mib']}"
    last_event = "0"
    while True:
        last_event = report_events(last_event, 0)
        job = call(f"jobs/{JOB}?limit=1")
        counts = job["counts"]
        asked = job["count"] - 1  # Less the master itself.
        ended = counts["succeeded"] + counts["failed"] + counts["cancelled"]
        if ended >= tasks:
            return int(ended - counts["succeeded"])
        if asked >= tasks:
            last_event = report_events(last_event, WAIT_S)
            continue
        room = call(headroom)
        # With no headroom one worker still asks, because only asking leads to borrowing or preemption.
        count = min(tasks - asked, max(room["fits"], 1 if asked == ended else 0))
        if count == 0:
            call(f"{headroom}&after={room['version']}&wait={WAIT_S}")
            continue
        call(f"jobs/{JOB}/containers", {"count": count, "resources": size, "command": command},
             key=f"{asked}+{count}")
        print(f"asked for {count}, with room for {room['fits']}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description="Runs tasks within the job's headroom.")
    parser.add_argument("--cpus", type=float, default=1, help="of each worker")
    parser.add_argument("--memory-mib", type=int, default=512, help="of each worker")
    parser.add_argument("tasks", type=int)
    parser.add_argument("command", nargs=argparse.REMAINDER)
    options = parser.parse_args()
    if not options.command:
        parser.error("name the command that each worker runs")
    if not JOB or "SUBLET_TOKEN" not in os.environ:
        parser.error("this must run as a master: start it with 'sublet run --master'")
    failed = run(options.tasks, options.command, {"cpus": options.cpus, "memory_mib": options.memory_mib})
    print(f"{options.tasks - failed} of {options.tasks} tasks succeeded")
    sys.exit(1 if failed else 0)


if __name__ == "__main__":
    main()
