"""What the tests of reservations share. A unit is one container of 1 CPU and 128 MiB."""
import time

PLAN = 'queue "plan" {{ guarantee = "50%" reservable = true {} }}\nqueue "rest" {{ guarantee = "50%" }}\n'
UNIT = {"cpus": 1, "memory_mib": 128}
HOUR = 3600


def now():
    return int(time.time())


def stage(count, duration_s=HOUR, **fields):
    return {"resources": UNIT, "count": count, "duration_s": duration_s, **fields}


def ask(cluster, *stages, token=None, **fields):
    body = {"queue": "plan", "stages": stages, **fields}
    return cluster.request("POST", "/v1/reservations", body, token=token or cluster.token)


def book(cluster, *stages, **fields):
    answer = ask(cluster, *stages, **fields)
    assert answer.status == 201, answer.body
    return answer.json


def path_of(reservation):
    return f"/v1/reservations/{reservation['id']}"


def change(cluster, reservation, *stages, **fields):
    answer = cluster.request("PUT", path_of(reservation), {"stages": stages, **fields})
    assert answer.status == 200, answer.body
    return answer.json


def steps(reservation, since):
    """Its plan as (start, end, CPUs), in hours since that time."""
    return [((step["start"] - since) / HOUR, (step["end"] - since) / HOUR, step["resources"]["cpus"])
            for step in reservation["plan"]]
