"""/metrics, the alert rules and the Grafana dashboard, against a real Prometheus."""
import contextlib
import http.client
import json
import re
import shutil
import subprocess
import urllib.parse

import pytest

from harness import wait_for
from harness.ports import free_ports
from harness.processes import SOURCE, Daemon
from harness.queues import HALVES, reload

RULES = SOURCE / "packaging/monitoring/alerts.yml"
DASHBOARD = json.loads((SOURCE / "packaging/monitoring/grafana.json").read_text())
needs_prometheus = pytest.mark.skipif(not (shutil.which("prometheus") and shutil.which("promtool")),
                                      reason="needs prometheus and promtool, of Debian's prometheus")


@pytest.fixture
def busy(bare_cluster):
    bare_cluster.start_allocator(HALVES)
    bare_cluster.add_agent("n1", "--resource", "gpu=2")
    bare_cluster.owner(queue="a", cpus=2, countable={"gpu": 1}, name='odd "name"')
    bare_cluster.borrower("opportunistic", queue="b")
    bare_cluster.submit(["true"], queue="b", cpus=100, count=3, wait_for_node=True)
    return bare_cluster


def scrape(cluster):
    answer = cluster.request("GET", "/metrics", token=None)
    assert answer.status == 200 and answer.headers["Content-Type"].startswith("text/plain; version=0.0.4")
    lines = [line.rsplit(" ", 1) for line in answer.body.decode().splitlines() if not line.startswith("#")]
    samples = {series.removeprefix("sublet_"): float(value) for series, value in lines}
    assert len(samples) == len(lines), "a series is repeated"
    return samples


def promtool(*arguments, **options):
    result = subprocess.run(["promtool", *arguments], capture_output=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr


def test_metrics_agree_with_the_status_and_the_manual(busy):
    samples, status = scrape(busy), busy.status()
    assert samples["capacity_cpu_cores"] == status["capacity"]["cpus"] == 16
    assert samples["capacity_memory_bytes"] == status["capacity"]["memory_mib"] * 2**20
    for name in "guaranteed", "opportunistic":
        assert samples[f'allocated_cpu_cores{{class="{name}"}}'] == status[name]["allocated"]["cpus"] > 0
        assert samples[f'running_containers{{class="{name}"}}'] == status[name]["containers"] == 1
    assert samples["pending_containers"] == status["pending"]["containers"] == 3
    assert samples['queue_allocated_countables{queue="a",leaf="true",resource="gpu"}'] == 1
    assert samples['queue_guarantee_cpu_cores{queue="b",leaf="true"}'] == 8
    assert samples['nodes{state="ready"}'] == 1 and samples["submitted_jobs_total"] == 3
    labels = {label for series in samples for label in re.findall(r'(\w+)="', series)}
    assert labels == {"version", "state", "cause", "class", "resource", "queue", "leaf"}
    manual = (SOURCE / "docs/monitoring.md").read_text()
    names = {re.sub(r"_(cpu_cores|memory_bytes|countables)$", "_*", s.split("{")[0]) for s in samples}
    assert {name for name in names if f"`{name}`" not in manual} == set()

    assert reload(busy, HALVES + 'queue "a.new" {}').status == 200
    samples = scrape(busy)
    assert samples['queue_jobs{queue="a",leaf="true"}'] == 1
    assert 'queue_jobs{queue="a",leaf="false"}' in samples


@needs_prometheus
def test_prometheus_answers_every_query_of_the_dashboard(busy):
    promtool("check", "metrics", input=busy.request("GET", "/metrics").body)
    instance, (port,) = f"127.0.0.1:{busy.http_port}", free_ports(1)
    config = busy.folder / "prometheus.yml"
    config.write_text(json.dumps({
        "rule_files": [str(RULES)],
        "scrape_configs": [{"job_name": "sublet", "scrape_interval": "1s",
                            "static_configs": [{"targets": [instance]}]}]}))
    prometheus = Daemon("prometheus", ["prometheus", f"--config.file={config}",
                                       f"--storage.tsdb.path={busy.folder / 'tsdb'}",
                                       f"--web.listen-address=127.0.0.1:{port}"], busy.folder / "prom.log")

    def series(query):
        assert prometheus.running(), prometheus.log
        with contextlib.suppress(ConnectionError), \
                contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as link:
            link.request("GET", "/api/v1/query?" + urllib.parse.urlencode({"query": query}))
            response = link.getresponse()
            if response.status != 503:
                assert response.status == 200, (query, response.read())
                return [found for found in json.load(response)["data"]["result"]
                        if found["value"][1] != "NaN"]

    queries = [target["expr"] for panel in DASHBOARD["panels"] for target in panel["targets"]]
    variable = re.fullmatch(r"label_values\((\w+), instance\)", DASHBOARD["templating"]["list"][1]["query"])
    prometheus.start()
    try:
        assert wait_for(lambda: series(variable[1]), "a first scrape")[0]["metric"]["instance"] == instance
        for query in queries + re.findall(r"sublet_\w+", RULES.read_text()):
            query = re.sub(r"\$__(rate_interval|range)", "5m", query.replace("$instance", instance))
            wait_for(lambda: series(query), f"data for {query}")
    finally:
        prometheus.stop()


@needs_prometheus
def test_each_alert_fires_on_its_fault_alone(tmp_path):
    promtool("check", "rules", RULES)
    healthy = {'up{job="sublet"}': "1x60", "sublet_store_failing": "0x60", "sublet_pressured_nodes": "1x60",
               'sublet_nodes{state="lost"}': "0x60", 'sublet_nodes{state="ready"}': "20x60",
               'sublet_drained_nodes{cause="admin"}': "2x60", "sublet_at_risk_reservations": "0x60",
               "sublet_harvested_cpu_seconds_total": "0+100x60", "sublet_evictions_total": "0+1x60",
               "sublet_wasted_cpu_seconds_total": "0+10x60", "sublet_killed_owners_total": "3x60",
               "sublet_waiting_owners": "0x55 1x5"}
    faults = {"SubletAllocatorDown": {'up{job="sublet"}': "0x60"},
              "SubletStoreFailing": {"sublet_store_failing": "1x60"},
              "SubletOwnerKilled": {"sublet_killed_owners_total": "3x50 4x10"},
              "SubletOwnersShortOfCPU": {"sublet_waiting_owners": "1x60"},
              "SubletNodesLost": {'sublet_nodes{state="lost"}': "1x60"},
              "SubletNodesSick": {'sublet_drained_nodes{cause="health_check"}': "1x60"},
              "SubletNodesUnderPressure": {"sublet_pressured_nodes": "3x60"},
              "SubletLendingWasted": {"sublet_wasted_cpu_seconds_total": "0+40x60"},
              "SubletReservationsAtRisk": {"sublet_at_risk_reservations": "1x60"}}
    assert set(faults) == set(re.findall(r"alert: (\w+)", RULES.read_text()))
    cases = [{"interval": "1m",
              "input_series": [{"series": name, "values": values}
                               for name, values in {**healthy, **fault}.items()],
              "promql_expr_test": [{
                  "expr": 'count by (alertname) (ALERTS{alertstate="firing"})', "eval_time": "1h",
                  "exp_samples": [{"labels": f'{{alertname="{alert}"}}', "value": 1}] if alert else []}]}
             for alert, fault in {None: {}, **faults}.items()]
    (tmp_path / "cases.yml").write_text(json.dumps({"rule_files": [str(RULES)], "tests": cases}))
    promtool("test", "rules", tmp_path / "cases.yml")
