"""The manual against the programs: its reference page, and the examples of the README and the quick start."""
import re
import subprocess

import pytest

from harness import wait_for
from harness.processes import BUILD, SOURCE

REFERENCE = SOURCE / "docs/reference.md"


def check_reference(page):
    return subprocess.run([SOURCE / "packaging/update-reference", "--check", BUILD, page], text=True,
                          capture_output=True)


def test_the_reference_has_every_flag_and_key_and_no_other():
    result = check_reference(REFERENCE)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("row", ["`--max-tasks N`", "`node_timeout`", "`--ca-file FILE`"])
def test_a_missing_or_stale_row_of_the_reference_is_named(tmp_path, row):
    page = tmp_path / "reference.md"
    page.write_text(REFERENCE.read_text().replace(f"| {row} |", "| `--gone` |"))
    result = check_reference(page)
    assert result.returncode == 1 and f"add {row}" in result.stderr and "remove `--gone`" in result.stderr


def examples(page):
    """Each command of the page's shell blocks, with the lines of output that are shown for it."""
    for kind, block in re.findall(r"^```(sh|console)\n(.*?)^```", (SOURCE / page).read_text(), re.M | re.S):
        if kind == "sh":
            yield from ((line, []) for line in block.splitlines())
        else:
            for command, *shown in map(str.splitlines, re.split(r"^\$ ", block, flags=re.M)[1:]):
                yield command, shown


def shape(line):
    """Its words, without the figures."""
    return re.findall(r"[A-Za-z]+", line)


@pytest.fixture
def checkout(machine):
    """A built checkout, in which bootstrap does only the last step of its work."""
    host = machine("laptop")
    host.path("/root/packaging").mkdir()
    host.path("/root/build").symlink_to(host.cluster.programs.prefix)
    host.add_tool("bootstrap", 'echo "$1" >>/root/asked')
    host.path("/root/packaging/bootstrap").symlink_to(host.path("/tools/bootstrap"))
    host.add_tool("sublet", "echo 'build/bin is not on the PATH' >&2; exit 127")
    return host


def follow(host, commands):
    session = ["cd /root"]
    for command, shown in commands:
        line = "; ".join([*session, command])
        if command.startswith("export "):
            session.append(command)
        elif re.match(r"(build/bin/)?sublet up\b", command):
            host.start(line)
            nodes = "/root/build/bin/sublet nodes --json"
            wait_for(lambda: '"ready"' in host.run(nodes, status=None).stdout, "sublet up to serve")
        elif len(shown) == 1:
            assert host.run(line).stdout.splitlines() == shown, command
        else:
            printed = host.run(line).stdout.splitlines()
            assert list(map(shape, printed[:1] if shown else [])) == list(map(shape, shown[:1])), command
    # Building and testing from inside a test would never end. test_demo.py runs the demo itself.
    usage = subprocess.run([SOURCE / "packaging/bootstrap", "--help"], text=True, capture_output=True)
    for word in host.path("/root/asked").read_text().split():
        assert re.search(rf"\b{word}\b", usage.stdout + usage.stderr), f"bootstrap does not offer {word}"
    jobs = "/root/build/bin/sublet jobs --json --state pending,running"
    wait_for(lambda: '"jobs":[]' in host.run(jobs).stdout, "the examples to leave no job behind")


def test_the_examples_of_the_quick_start(checkout):
    follow(checkout, examples("docs/quickstart.md"))


def test_the_examples_of_the_readme(checkout):
    inline = re.findall(r"`(build/bin/sublet [^`]*)`", (SOURCE / "README.md").read_text())
    assert inline
    follow(checkout, [*examples("README.md"), *((line.replace("COMMAND", "true"), []) for line in inline)])
