"""Booking, changing and deleting over HTTP and by the command line. The plan is 8 units."""
import json
import time

import pytest

from harness import wait_for
from harness.queues import error_of, reload, token_of
from harness.reservations import HOUR, PLAN, UNIT, ask, book, change, now, path_of, stage, steps

ZONE = {"TZ": "CET-1CEST,M3.5.0,M10.5.0/3"}
SIZE = ("--cpus", "1", "--memory", "128M")


@pytest.fixture
def cluster(bare_cluster):
    bare_cluster.start_allocator(PLAN.format(""))
    bare_cluster.add_agent(cpus=16, memory="2G")
    return bare_cluster


def utc(moment):
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(moment))


def test_a_refusal_says_what_is_short_and_when_it_would_fit(cluster):
    t = now() + HOUR
    first = book(cluster, stage(6, 2 * HOUR), arrival=t, deadline=t + 9 * HOUR)
    waves = book(cluster, stage(4, gang=2), arrival=t, deadline=t + 9 * HOUR)
    assert (steps(first, t), steps(waves, t)) == ([(0, 2, 6)], [(0, 2, 2)])
    answer = ask(cluster, stage(3), arrival=t, deadline=t + HOUR)
    error = answer.json["error"]
    assert error_of(answer) == (409, "plan_full")
    assert [error[key] for key in ("resource", "needed", "available", "at")] == ["cpus", 3, 0, t]
    assert error["earliest"] == t + 2 * HOUR
    assert utc(t) in error["message"] and utc(error["earliest"]) in error["message"]
    book(cluster, stage(3), arrival=error["earliest"])
    total = cluster.get(f"/v1/queues/plan/plan?from={t}")
    assert (total["capacity"]["cpus"], steps(total, t)) == (8, [(0, 2, 8), (2, 3, 3)])

    assert error_of(ask(cluster, stage(1, resources={"cpus": 17}))) == (409, "no_node_fits")
    for quota, code in ("max", "user_quota"), ("average", "user_average_quota"):
        assert reload(cluster, PLAN.format(f"reservation_{quota}_percent = 25")).status == 200
        assert error_of(ask(cluster, stage(4, 20 * HOUR), arrival=t + 99 * HOUR)) == (409, code)
    assert error_of(reload(cluster, 'queue "plan" { guarantee = "50%" }')) == (422, "bad_config")


def test_bad_bookings_are_refused_by_name(cluster):
    for stages, fields, cause in [
            ([], {}, "stages"), ([stage(0)], {}, "count"), ([stage(4, gang=3)], {}, "gang"),
            ([stage(1, colour=1)], {}, "colour"), ([stage(1)] * 17, {}, "16"),
            ([stage(1)], {"arrival": now() * 1000}, "milliseconds"),
            ([stage(1)], {"deadline": 5}, "deadline"),
            ([stage(1)], {"order": "best"}, "order"), ([stage(1)], {"period_s": 5000}, "period"),
            ([stage(1)], {"queue": "rest"}, "reservable")]:
        answer = ask(cluster, *stages, **fields)
        assert answer.status == 400 and cause in answer.json["error"]["message"], answer.body
    assert cluster.listing("reservations") == []
    job = {"command": ["true"], "reservation": "9"}
    assert error_of(cluster.request("POST", "/v1/jobs", job)) == (400, "unknown_reservation")
    assert error_of(cluster.request("GET", "/v1/reservations/9")) == (404, "not_found")


def test_only_its_user_and_admins_change_it_and_a_refused_change_leaves_it_whole(cluster):
    t, own, other = now() + HOUR, token_of(cluster, "daemon"), token_of(cluster, "bin")
    mine = book(cluster, stage(4), arrival=t, token=own)
    book(cluster, stage(4), arrival=t)
    path, larger = path_of(mine), {"stages": [stage(5)]}
    assert error_of(ask(cluster, stage(1), user="daemon", token=other)) == (403, "forbidden")
    for method, target, body in [("PUT", path, larger), ("DELETE", path, None),
                                 ("POST", "/v1/jobs", {"command": ["true"], "reservation": mine["id"]})]:
        assert error_of(cluster.request(method, target, body, token=other)) == (403, "forbidden")
        assert cluster.request(method, target, body, token=None).status == 401
    assert error_of(cluster.request("PUT", path, larger, token=own)) == (409, "plan_full")
    assert cluster.get(path) == mine and ask(cluster, stage(1), arrival=t).status == 409

    moved = change(cluster, mine, stage(5), deadline=t + 2 * HOUR)
    assert (moved["user"], steps(moved, t)) == ("daemon", [(1, 2, 5)])
    for _ in range(2):
        assert cluster.request("DELETE", path, token=own).json["state"] == "deleted"
    assert error_of(cluster.request("PUT", path, larger)) == (409, "reservation_over")


def test_bookings_and_their_jobs_survive_a_crash(cluster):
    t = now() + HOUR
    nightly = book(cluster, stage(4, gang=2), stage(1, 60), name="nightly", order="sequence", arrival=t,
                   deadline=t + 3 * HOUR, period_s=24 * HOUR)
    job = cluster.owner(reservation=nightly["id"], **UNIT)
    ended, deleted = book(cluster, stage(1, 1)), book(cluster, stage(1))
    cluster.request("DELETE", path_of(deleted))
    wait_for(lambda: cluster.get(path_of(ended))["state"] == "ended", "the short one to end")
    everything = "&state=booked,ended,deleted"
    before = cluster.listing("reservations", everything)
    assert [(r["state"], r["jobs"]) for r in before] == [("booked", 1), ("ended", 0), ("deleted", 0)]

    cluster.allocator.kill()
    cluster.start_allocator()
    assert cluster.listing("reservations", everything) == before
    assert cluster.listing("reservations") == before[:1]
    assert cluster.get(f"/v1/reservations?limit=1&order=newest{everything}&after=3")["next"] == "2"
    assert (job.get()["reservation"], job.get()["queue"]) == (nightly["id"], "plan")
    assert ask(cluster, stage(5), arrival=t + 48 * HOUR).status == 409
    assert book(cluster, stage(1))["id"] == "4"
    cluster.request("DELETE", path_of(nightly))
    job.finish()


def test_the_newest_is_at_risk_while_a_node_is_lost(cluster):
    assert reload(cluster, 'node_timeout = "2s"\n' + PLAN.format("")).status == 200
    agent = cluster.add_agent("n2", cpus=16, memory="2G")
    for _ in range(2):
        book(cluster, stage(8), arrival=now() + HOUR)

    def risks():
        return [reservation["at_risk"] for reservation in cluster.listing("reservations")]

    assert risks() == [False, False]
    agent.stop()
    wait_for(lambda: risks() == [False, True], "the newest to be at risk")
    drawn = cluster.cli("reservations").stdout
    rows = {line[:7].strip(): line[7:] for line in drawn.splitlines() if line.endswith("]")}
    assert "!" not in rows["1"] and "!" in rows["2"] and "!" in rows["total"] and "AT RISK" in drawn
    assert any("at risk" in event["message"] for event in cluster.events("reservation"))
    agent.start()
    wait_for(lambda: risks() == [False, False], "it to be safe again")


def test_the_commands_book_draw_change_and_cancel(cluster):
    def sublet(*arguments, status=0, **env):
        done = cluster.cli(*arguments, env={**ZONE, **env})
        assert done.returncode == status, done.stderr
        return done.stderr if status else done.stdout

    day = f"{time.gmtime().tm_year + 1}-01-15"
    said = sublet("reserve", "--start", f"{day} 10PM", "--deadline", "06:00", "--every", "1d", "--name",
                  "night\033[2J", "--order", "sequence", "--stage", "count=2,cpus=1,memory=128M,for=1h",
                  "--stage", "Count=8, cpus=1, memory=128m, For=3h")
    assert f"{day} 22:00 CET to" in said and "-01-16 06:00 CET" in said and "\033" not in said
    nightly = json.loads(sublet("reservations", "1", "--json"))
    assert utc(nightly["arrival"]) == f"{day}T21:00:00Z"
    assert steps(nightly, nightly["arrival"]) == [(0, 1, 2), (1, 4, 8)]
    for width in 40, 80, 200:
        drawn = sublet("reservations", "--from", f"{day} 20:00", COLUMNS=str(width))
        rows = [line for line in drawn.splitlines() if line.endswith("]")]
        assert len(rows) == 2 and all(width / 2 < len(row) <= width for row in rows)
        assert "=#" in rows[0] and "#." in rows[0] and "3F" in rows[1]

    refusal = sublet("reserve", "--start", f"{day} 23:30", "--for", "1h", *SIZE, status=1)
    assert f"{day} 23:30 CET" in refusal and "-01-16 02:00 CET" in refusal
    assert sublet("reserve", *refusal.splitlines()[-1].split(), "--for", "1h", *SIZE, "--quiet") == "2\n"
    assert "stands as it was" in sublet("reserve", "--change", "2", "--count", "9", status=1)
    assert "02:00 CET to 04:00: 3 CPUs" in sublet("reserve", "--change", "2", "--count", "3", "--for", "2h")
    assert "day and month" in sublet("reserve", "--start", "01/02/2027", "--for", "1h", status=2)
    assert "--for" in sublet("reserve", status=2)

    assert "active" in sublet("reserve", "--for", "10m", "--count", "2", *SIZE)
    assert sublet("run", "--reservation", "3", *SIZE, "echo", "hello") == "hello\n"
    assert "Reservation" in sublet("show", "1")
    assert "reservation 3" in sublet("headroom", "--reservation", "3")
    assert "deleted" in sublet("reserve", "--cancel", "3")
    assert "deleted" in sublet("reservations", "--state", "deleted")
    assert "reservation 3" in sublet("submit", "--reservation", "3", "true", status=1)
