"""`sublet config import-yarn`, judged by what `config check` makes of its output."""
import json
import os
import select
import socket
import subprocess
from pathlib import Path

import pytest

from harness.processes import SOURCE

SAMPLES = Path(os.environ.get("SUBLET_YARN_SAMPLES", SOURCE.parent / "shared/yarn/capacity-xml"))
PREFIX = "yarn.scheduler.capacity."


def xml(settings):
    return "<configuration>\n" + "".join(
        f"<property><name>{PREFIX}{name}</name><value>{value}</value></property>\n"
        for name, value in settings.items()) + "</configuration>\n"


@pytest.fixture
def config(programs, tmp_path):
    def run(action, content, *flags):
        (tmp_path / "in").write_bytes(content.encode() if isinstance(content, str) else content)
        return subprocess.run([programs.bin / "sublet", "config", action, "in", *flags], cwd=tmp_path,
                              capture_output=True, text=True)
    return run


@pytest.fixture
def imported(config):
    """The queues by name, and the notes."""
    def run(content):
        result = config("import-yarn", content)
        assert result.returncode == 0, result.stderr
        checked = config("check", result.stdout, "--json")
        assert checked.returncode == 0, checked.stderr + result.stdout
        return {queue["name"]: queue for queue in json.loads(checked.stdout)["queues"]}, result.stderr
    return run


def table(queues, keys):
    return {name: [queue[key] for key in keys.split()] for name, queue in queues.items()}


def left_out(notes):
    return {line.split(": ")[1].removeprefix(PREFIX) for line in notes.splitlines() if PREFIX in line}


@pytest.mark.parametrize("sample, queues, notes", [
    ("hadoop-default", {"default": ["100%", "100%", 100, 1, 10, 10000, ["*"], ["*"]]},
     {"node-locality-delay", "root.default.maximum-application-lifetime"}),
    ("ambari", {"default": ["100%", "100%", 100, 1, 20, 10000, ["*"], ["*"]]},
     {"root.default.acl_administer_jobs", "default.minimum-user-limit-percent"}),
    ("dynoyarn", {"default": ["50%", "50%", 2, 2, 10, 10000, ["*"], ["Dr.Who"]],
                  "marathon": ["50%", "50%", 2, 1, 10, 10000, ["*"], ["Dr.Who"]]},
     {"queue-mappings-override.enable", "priority-mappings-override.enable"}),
    ("three-queues", {"azkaban": ["40%", "80%", 100, 2.5, 10, 4000, ["heros", "appweb"], ["heros", "appweb"]],
                      "zeppelin": ["50%", "90%", 100, 2, 10, 5000, ["heros", "appweb"], ["heros", "appweb"]],
                      "default": ["10%", "20%", 100, 2, 10, 1000, ["*"], ["*"]]},
     {"root.ordering-policy", "resource-calculator"}),
])
def test_published_files(imported, sample, queues, notes):
    if not SAMPLES.is_dir():
        pytest.skip(f"needs the published files in {SAMPLES}, or where SUBLET_YARN_SAMPLES says")
    found, said = imported((SAMPLES / f"{sample}.xml").read_bytes())
    assert table(found, "guarantee maximum min_user_percent user_limit_factor max_master_percent max_jobs "
                        "submit administer") == queues
    assert notes <= left_out(said)


def test_percentages_weights_and_amounts(imported):
    queues, _ = imported(xml({
        "root.queues": "p, w,v", "root.p.capacity": 20, "root.w.capacity": "3w", "root.v.capacity": "1.0w",
        "root.p.maximum-capacity": -1, "root.w.maximum-capacity": 90,
        "root.w.queues": "x,y,z", "root.w.x.capacity": "1w", "root.w.y.capacity": "1w",
        "root.w.z.capacity": "1w"}))
    assert table(queues, "guarantee maximum max_jobs") == {
        "p": ["20%", "100%", 2000], "w": ["60%", "90%", 0], "v": ["20%", "100%", 2000],
        **{f"w.{name}": ["33.3333%", "100%", 2000] for name in "xyz"}}
    queues, _ = imported(xml({"root.queues": "a", "root.a.maximum-capacity": "[memory=20Gi, vcores=24]",
                              "root.a.capacity": "[memory=10240,vcores=12,yarn.io/gpu=2]"}))
    assert table(queues, "guarantee maximum") == {"a": ["cpus=12,memory=10 GiB,gpu=2",
                                                        "cpus=24,memory=20 GiB"]}


def test_limits_have_yarns_defaults_and_inheritance(imported):
    queues, notes = imported(xml({
        "root.queues": "a", "root.a.capacity": 100, "root.a.queues": "default,c", "root.a.c.state": "STOPPED",
        "root.a.default.capacity": 29, "root.a.c.capacity": 71, "root.a.disable_preemption": "true",
        "root.a.c.disable_preemption": "false", "root.a.c.minimum-user-limit-percent": 10,
        "root.a.c.user-limit-factor": 2, "root.a.c.ordering-policy": "fair", "root.a.c.reservable": "true",
        "root.a.user-settings.j.doe.weight": 2, "root.a.c.user-settings.j.doe.weight": 1.5,
        "queue-mappings": "u:ann:c,g:ops:root.a.c,u:%user:%user", "root.gone.capacity": 5}))
    del queues["a"]
    assert table(queues, "min_user_percent user_limit_factor max_jobs max_jobs_per_user preemptable stopped "
                         "order user_weights default_for reservable") == {
        "a.default": [100, 1, 2900, 2900, False, False, "fifo", {"j.doe": 2}, ["*"], False],
        "a.c": [10, 2, 7100, 1420, True, True, "fair", {"j.doe": 1.5}, ["ann", "@ops"], True]}
    assert left_out(notes) == {"queue-mappings", "root.gone.capacity"}


def test_a_grant_on_any_ancestor_is_enough(imported):
    settings = {"root.queues": "a,b", "root.a.queues": "x,y", "root.acl_submit_applications": " ops",
                "root.acl_administer_queue": "boss", "root.a.acl_submit_applications": "ann,bo lab",
                "root.a.x.acl_submit_applications": 'cy,${HOME},q"', "root.a.x.acl_administer_queue": "di"}
    queues, notes = imported(xml(settings))
    assert table(queues, "submit administer") == {
        "a": [["ann", "bo", "@lab", "@ops"], ["boss"]], "a.y": [None, None], "b": [["@ops"], ["boss"]],
        "a.x": [["cy", "ann", "bo", "@lab", "@ops"], ["di"]]}
    assert left_out(notes) == {"root.a.x.acl_submit_applications"}
    del settings["root.acl_submit_applications"]
    assert imported(xml(settings))[0]["a.x"]["submit"] == ["*"]
    assert imported(xml({**settings, "root.acl_submit_applications": " "}))[0]["b"]["submit"] == []


def test_files_as_they_are_saved(imported):
    text = xml({"root.queues": "\n  a\n", "root.a.capacity": " 40 "})
    again = f'<property name="{PREFIX}root.a.capacity" value="60"/></configuration>'
    for saved in text.replace("\n", "\r\n").encode("utf-8-sig"), text.encode("utf-16"):
        assert imported(saved)[0]["a"]["guarantee"] == "40%"
    assert imported(text.replace("</configuration>", again))[0]["a"]["guarantee"] == "60%"


@pytest.mark.parametrize("text, error", [
    ("<configuration>\n<property>\n</configuration>", "in:3: malformed XML: mismatched tag"),
    ("", "in:1: malformed XML"),
    ("<allocations/>", "in:1: 'allocations' is the outer element"),
    ('<configuration>\n<xi:include href="more.xml"/></configuration>', "in:2: 'xi:include'"),
    (xml({}), "in: it does not set"),
    (xml({"root.queues": "a", "root.a.capacity": "half"}), f"in:3: {PREFIX}root.a.capacity: 'half' is not"),
    (xml({"root.queues": "a b"}), f"in:2: {PREFIX}root.queues: 'a b' cannot be"),
    (xml({"root.queues": "a,b", "root.a.capacity": 60, "root.b.capacity": 60}), "in:4: queue 'b': with its"),
])
def test_a_bad_file_is_refused_with_its_line(config, text, error):
    result = config("import-yarn", text)
    assert (result.returncode, result.stdout) == (1, "") and result.stderr.startswith(error), result.stderr


def test_entities_are_neither_fetched_nor_expanded(config, tmp_path):
    (tmp_path / "other").write_text("hush")
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/"
        for doctype in (f'SYSTEM "{url}"', f'[<!ENTITY q SYSTEM "{url}">]', '[<!ENTITY q "a">]',
                        f'[<!ENTITY q SYSTEM "{tmp_path}/other">]'):
            text = f"<!DOCTYPE configuration {doctype}>" + xml({"root.queues": "&q;"})
            result = config("import-yarn", text)
            assert (result.returncode, result.stdout) == (1, "") and "never fetched" in result.stderr
        assert not select.select([server], [], [], 0)[0]
