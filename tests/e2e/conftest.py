"""Fixtures: `cluster` has an allocator and no agent yet. Ask for `backend` too, to run on each back end."""
import contextlib
import signal
import socket

import pytest

pytest.register_assert_rewrite("harness")
from harness import PATIENCE_S, Cluster, Programs, cgroups, wait_for  # noqa: E402
from harness.machines import machines  # noqa: E402
from harness.network import Network, SpreadCluster, obstacle  # noqa: E402


def pytest_addoption(parser):
    parser.addoption("--share", metavar="K/N", default="1/1", help="run every Nth test, from the Kth")


def pytest_configure():
    # A shell ignores it in what it runs in the background, and commands under test would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_modifyitems(config, items):
    first, step = map(int, config.getoption("share").split("/"))
    items[:] = items[first - 1::step]


def pytest_report_header():
    return f"best back end: {cgroups.best_backend()}"


def pytest_generate_tests(metafunc):
    if "backend" in metafunc.fixturenames:
        marker = metafunc.definition.get_closest_marker("backends")
        wanted = marker.args if marker else cgroups.BACKENDS
        here = [name for name in wanted if name in (cgroups.best_backend(), "none")]
        skip = pytest.mark.skip(reason=f"needs {' or '.join(wanted)}, which this user cannot write here")
        metafunc.parametrize("backend", here or [pytest.param(wanted[0], marks=skip)])


@pytest.fixture(scope="session")
def programs():
    with contextlib.closing(Programs()) as copy:
        yield copy


@pytest.fixture
def bare_cluster(request, programs):
    """Nothing is started yet: for `start_allocator(config)`."""
    backend = request.getfixturevalue("backend") if "backend" in request.fixturenames else None
    request.node.cluster = Cluster(programs, backend)
    yield request.node.cluster
    request.node.cluster.close(check=not getattr(request.node, "failed", False))


@pytest.fixture
def cluster(bare_cluster):
    bare_cluster.start_allocator()
    return bare_cluster


@pytest.fixture
def usual_ports():
    """`sublet up` prefers fixed ports, so runs of the tests on one host take turns at it."""
    def is_ours():
        with contextlib.suppress(OSError):
            lock.bind("\0sublet-tests-usual-ports")
            return True

    with socket.socket(socket.AF_UNIX) as lock:
        wait_for(is_ours, "another run of the tests to leave the usual ports", 5 * PATIENCE_S)
        yield


@pytest.fixture
def network():
    if obstacle():
        pytest.skip(obstacle())
    with contextlib.closing(Network()) as hosts:
        yield hosts


@pytest.fixture
def spread_cluster(request, programs, network):
    """Like `bare_cluster`, with each daemon on a host of `network`."""
    request.node.cluster = SpreadCluster(programs, network)
    yield request.node.cluster
    request.node.cluster.close(check=not getattr(request.node, "failed", False))


@pytest.fixture
def machine(bare_cluster, network):
    """Makes a host with files of its own, from its name and any more lines for its /etc/hosts."""
    with machines(bare_cluster, network) as make:
        yield make


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item, call):
    report = (yield).get_result()
    if report.failed and call.when != "teardown" and hasattr(item, "cluster"):
        item.failed = True
        report.sections += [(f"log of {name}", log[-8000:]) for name, log in item.cluster.logs().items()]
        with contextlib.suppress(Exception):
            item.cluster.allocator.resume()
            report.sections.append(("events", "\n".join(map(str, item.cluster.events()[-40:]))))
            report.sections.append(("nodes", "\n".join(map(str, item.cluster.listing("nodes")))))


def pytest_terminal_summary(terminalreporter):
    """Shows what tests measured and gave to record_property."""
    for report in terminalreporter.stats.get("passed", []):
        for name, value in report.user_properties:
            terminalreporter.write_line(f"{report.nodeid}: {name}: {value}")
