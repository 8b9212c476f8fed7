#!/usr/bin/env python3
"""Prints a trace for `sublet replay`, from the node_exporter metrics in a Prometheus server."""
import argparse
import csv
import json
import math
import sys
import time
import urllib.parse
import urllib.request

STEP_S, DAY_S = 300, 86400
IDLE = 'node_cpu_seconds_total{mode="idle"}'
QUERIES = {
    "cpu_capacity": f"count by (instance) ({IDLE})",
    "cpu_used": f"sum by (instance) (clamp_min(1 - rate({IDLE}[5m]), 0))",
    "memory_capacity": "max by (instance) (node_memory_MemTotal_bytes)",
    "memory_used": "max by (instance) "
                   "(node_memory_MemTotal_bytes - min_over_time(node_memory_MemAvailable_bytes[5m]))",
}


def fetch_day(url: str, query: str, start: int) -> dict[tuple[int, str], str]:
    """One day at a time, since the server limits the points of an answer."""
    terms = {"query": query, "start": start, "end": start + DAY_S - STEP_S, "step": STEP_S}
    with urllib.request.urlopen(f"{url}/api/v1/query_range?{urllib.parse.urlencode(terms)}") as answer:
        return {(int(moment), series["metric"]["instance"]): value
                for series in json.load(answer)["data"]["result"]
                for moment, value in series["values"] if math.isfinite(float(value))}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url", help="such as http://prometheus:9090")
    parser.add_argument("--days", type=int, default=7)
    options = parser.parse_args()
    out = csv.writer(sys.stdout, lineterminator="\n")
    out.writerow(["time", "node", *QUERIES])
    end = int(time.time())
    for start in range(end - options.days * DAY_S, end, DAY_S):
        try:
            columns = [fetch_day(options.url.rstrip("/"), query, start) for query in QUERIES.values()]
        except (OSError, ValueError) as error:
            sys.exit(f"cannot query {options.url}: {error}")
        for key in sorted(columns[0]):
            if all(key in column for column in columns):
                out.writerow([*key, *(column[key] for column in columns)])


if __name__ == "__main__":
    main()
