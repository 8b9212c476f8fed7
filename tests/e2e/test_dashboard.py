"""The dashboard in a real browser against real daemons, and the routes that feed it."""
import contextlib
import json
import os
import signal

import pytest

from harness import reservations, wait_for
from harness.browser import Browser, obstacle
from harness.queues import error_of
from test_metrics import scrape

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def browser():
    if obstacle():
        pytest.skip(obstacle())
    with contextlib.closing(Browser()) as chromium:
        yield chromium


@pytest.fixture
def page(browser, bare_cluster):
    """Fails the test for anything that is left in the console."""
    browser.emulate()
    browser.complaints()
    yield browser
    complaints = browser.complaints()
    browser.driver.get("about:blank")
    assert not complaints


def figures(page):
    """The first screen's, by card and label."""
    return page.script("""return Object.fromEntries(Array.from(document.querySelectorAll('.figures div'), e =>
        [`${e.closest('.card').querySelector('h2').firstChild.data}: ${e.firstChild.innerText}`,
         e.lastChild.innerText]))""")


def wait_for_status(page, cluster):
    """Until the page has the numbers of /v1/status, which it returns. They must fit its three digits."""
    def agreeing():
        status = cluster.status()
        owners, borrowers, totals = status["guaranteed"], status["opportunistic"], status["totals"]
        wanted = {"Lending gains: Promoted": totals["promotions"], "Owners: Running": owners["containers"],
                  "Lending gains: Evicted": totals["evictions"], "Owners: Killed": totals["owners_killed"]}
        for card, kind in ("CPU", "cpus"), ("Memory", "memory_mib"):
            wanted |= {f"{card}: Booked": owners["allocated"][kind],
                       f"{card}: Lent": borrowers["allocated"][kind],
                       f"{card}: Used": pytest.approx(owners["used"][kind] + borrowers["used"][kind],
                                                      rel=0.01, abs=0.01)}
        shown = figures(page)
        return shown and {label: float(shown[label]) for label in wanted} == wanted and shown

    return wait_for(agreeing, "the page to agree with the status")


def enter_token(page, token):
    page.find("#token-button").click()
    page.press(token, "ENTER")


def test_a_borrower_appears_is_promoted_and_another_is_evicted_without_a_reload(cluster, page):
    cluster.add_agent(cpus=16, memory="512M")
    growing, leaving = cluster.owner(cpus=12, memory_mib=448), cluster.owner(cpus=4, memory_mib=64)
    page.open(cluster.url)
    page.script("window.firstLoad = true")
    assert wait_for_status(page, cluster)["Memory: Lent"] == "0"

    promoted = cluster.borrower(cpus=0.1, memory_mib=32)
    victim = cluster.borrower("opportunistic", memory_mib=160, requeue=False)
    victim.process().ask("grow 128")
    assert wait_for_status(page, cluster)["Memory: Lent"] == "192"
    page.wait_text("2 borrowers")

    leaving.finish()
    page.wait_text(f"Promoted Job {promoted.id}.0 on n1", ".feed li")
    growing.process().ask("grow 400 1024")
    page.wait_text(f"Evicted Job {victim.id}.0 on n1", ".feed li")
    (eviction,) = victim.events("evicted")
    assert eviction["message"] in page.texts(".feed li")[0]
    shown = wait_for_status(page, cluster)
    assert [shown[f"Lending gains: {label}"] for label in ("Promoted", "Evicted")] == ["1", "1"]
    assert (shown["Memory: Lent"], shown["Owners: Killed"]) == ("0", "0")
    assert page.script("return window.firstLoad")


def test_every_view_has_a_link_fits_a_phone_and_keeps_markup_as_text(bare_cluster, page):
    cluster = bare_cluster
    cluster.start_allocator(reservations.PLAN.format(""))
    cluster.add_agent()
    job = cluster.owner(name=MARKUP, queue="rest")
    waiting = cluster.submit(["true"], queue="rest", require=["absent"], wait_for_node=True)
    reservations.book(cluster, reservations.stage(1), name=MARKUP)
    page.emulate(360, 740, "dark")
    views = {"": "Unharmed", "nodes": "n1", "nodes/n1": "Isolation", "queues": "Headroom",
             "queues/rest": "Share", "reservations": MARKUP, "jobs": MARKUP, f"jobs/{job.id}": MARKUP,
             "events?show=all": "Node joined",
             f"jobs/{waiting.id}": cluster.get(f"{waiting.path}/why")["reasons"][0]["remedy"],
             "nowhere": "There is no such page"}
    for place, text in views.items():
        page.open(cluster.url, place)
        page.wait_text(text)
        assert page.script("return document.documentElement.scrollWidth <= innerWidth"), place
        assert not page.texts("main img")
    assert page.script("return getComputedStyle(document.body).backgroundColor") == "rgb(16, 19, 25)"


def test_a_job_is_found_by_keyboard_and_a_token_shows_its_logs_and_cancels_it(cluster, page):
    cluster.add_agent()
    job = cluster.submit(["sh", "-c", 'echo "é$0"; exec sleep 600', MARKUP], "guaranteed", name="Nightly")
    cluster.submit(["true"], name="other")
    page.open(cluster.url, "jobs")
    page.wait_text("other")
    page.press("/", "NIGHT")
    wait_for(lambda: len(page.texts("tbody tr")) == 1, "the search")
    assert page.driver.current_url.endswith("#/jobs?q=NIGHT")
    page.press(*["TAB"] * 7, "ENTER")
    page.wait_text("Enter a token to read the logs")
    assert not page.find("button.danger").is_displayed()

    enter_token(page, "wrong")
    page.wait_text("token", "#token-error")
    assert all("401" in complaint for complaint in page.complaints())
    page.find("#token-close").click()
    enter_token(page, cluster.token)
    page.wait_text(f"é{MARKUP}", "[role=log]")
    page.find("button.danger").click()
    page.driver.switch_to.alert.accept()
    assert job.wait()["state"] == "cancelled"
    page.find("#token-button").click()
    page.wait_text("Enter a token to read the logs")
    assert MARKUP not in page.texts("main")[0]


def test_a_sweep_that_has_no_container_0_shows_its_failures_and_what_it_cancelled(cluster, page):
    cluster.add_agent()
    sweep = cluster.submit(["sh", "-c", "test $SUBLET_INDEX != 7"], array="3-9:2", time_limit_s=600)
    after = cluster.submit(["true"], after=[sweep.id])
    page.open(cluster.url, f"jobs/{sweep.id}")
    page.wait_text("3 succeeded, 1 failed")
    page.wait_text("Attempts of container 3")
    page.wait_text("Time limit 10 min")
    page.find(".choices a[href$=failed]").click()
    page.wait_text("Attempts of container 7")
    page.open(cluster.url, f"jobs/{after.id}")
    page.wait_text(after.wait()["message"][1:], ".reason")


def test_it_says_when_the_allocator_is_away_and_when_it_wants_a_token(cluster, page):
    page.open(cluster.url)
    page.wait_text("No node has joined yet")
    cluster.allocator.stop()
    page.wait_text("The allocator is unreachable. This is how things stood at", "#notice")
    cluster.start_allocator("anonymous_read = false\n")
    page.wait_text("only to those with a token", "#notice")
    page.driver.refresh()
    enter_token(page, cluster.token)
    page.wait_text("No node has joined yet")
    assert page.texts("#notice") == [""]
    assert all("Failed to load resource" in complaint for complaint in page.complaints())


def test_the_map_shows_ten_thousand_nodes_on_one_screen(cluster, page):
    answer = cluster.get("/v1/node-map")
    answer["nodes"] = [[f"n{i:05}", "lost" if i == 1 else "ready", 90, i % 80, 10, 50, 30, 5]
                       for i in range(10000)]
    page.open(cluster.url, "nodes")
    page.script("const [body, real] = [arguments[0], fetch]; window.fetch = (url, options) => "
                "url.endsWith('node-map') ? Promise.resolve(new Response(body)) : real(url, options)",
                json.dumps(answer))
    page.wait_text("10,000 nodes")
    assert page.find("canvas").size["height"] < 500 and len(page.texts("main *")) < 100
    page.script("document.querySelector('canvas').focus()")
    page.press("ARROW_RIGHT", "ARROW_RIGHT")
    page.wait_text("n00001: lost. CPU 90% booked, 11% used.", ".readout")


def test_an_owner_that_is_kept_waiting_shows_as_suffering(cluster, page):
    cluster.add_agent(cpus=16)
    process = cluster.owner(cpus=4).process()
    os.sched_setaffinity(process.pid, [min(os.sched_getaffinity(process.pid))])
    process.ask("spin 4")
    page.open(cluster.url)
    page.wait_text("Suffering", ".alarm")
    page.wait_text("Owners waiting", ".tile")
    waiting = cluster.status()["waiting_owners"]
    assert waiting["containers"] == 1 and 0.4 < waiting["cpus"] <= 4
    samples = scrape(cluster)
    assert samples["waiting_owners"] == 1 and 0.4 < samples["awaited_cpu_cores"] <= 4
    assert "(1 short of CPU)" in cluster.cli("top").stdout
    os.kill(process.pid, signal.SIGKILL)
    wait_for(lambda: cluster.status()["waiting_owners"] == {"containers": 0, "cpus": 0}, "the alarm to end")


def test_the_files_have_a_strict_policy_and_are_revalidated(cluster):
    first = cluster.request("GET", "/", token=None)
    policy = first.headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy and "unsafe" not in policy
    again = cluster.request("GET", "/", headers={"If-None-Match": first.headers["ETag"]})
    assert (again.status, again.body) == (304, b"")
    assert error_of(cluster.request("GET", "/web/CMakeLists.txt")) == (404, "not_found")
    assert error_of(cluster.request("GET", "/v1/history?span=0")) == (400, "invalid_query")
    assert error_of(cluster.request("GET", "/v1/events?about=weather")) == (400, "invalid_query")


def test_the_daemon_samples_its_totals_and_maps_its_nodes(cluster):
    cluster.add_agent(cpus=16, memory="1G")
    cluster.owner(cpus=4, memory_mib=512)
    answer = cluster.get("/v1/node-map")
    node = dict(zip(answer["columns"], answer["nodes"][0], strict=True))
    assert (node["name"], node["cpu_booked"], node["memory_booked"]) == ("n1", 25, 50)
    wait_for(lambda: any(point["booked"] == {"cpus": 4, "memory_mib": 512}
                         for point in cluster.get("/v1/history")["points"]), "a sample")
