"""What goes into the packages, checked without building them. tests/long/packages checks the real ones."""
import re
import shutil
import subprocess

import pytest
from harness.processes import SOURCE

PACKAGING = SOURCE / "packaging"


def run(*command, **options):
    if not shutil.which(command[0]):
        pytest.skip(f"needs {command[0]}")
    result = subprocess.run(command, text=True, capture_output=True, **options)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


@pytest.fixture(scope="module")
def share(programs, tmp_path_factory):
    folder = tmp_path_factory.mktemp("share")
    run(PACKAGING / "describe-programs", programs.bin, folder)
    return folder


def test_man_pages_render_and_have_every_option(programs, share):
    listing = run(programs.bin / "sublet", "--help")
    commands = [["sublet", *name.split()] for name in re.findall(r"^  (\w\S*(?: \w+)?)  ", listing, re.M)]
    assert ["sublet", "token", "create"] in commands
    for words in [[path.name] for path in programs.bin.iterdir()] + commands:
        [page] = share.glob(f"man/*/{'-'.join(words)}.?")
        text = run("groff", "-man", "-ww", "-k", "-Tascii", "-P-cbou", page)
        help_ = run(programs.bin / words[0], *words[1:], "--help")
        for option in re.findall(r"^ +(?:-\w, )?(--[\w-]+)", help_, re.M):
            assert re.search(rf"^ +(-\w, )?{option}\b", text.partition("\nOPTIONS\n")[2], re.M), page


def complete_in_bash(share, line):
    script = """source "$1"; shift; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
                "_${1//-/_}" "$1" "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[@]}" """
    words = line.split(" ")
    return run("bash", "-c", script, "-", share / "bash-completion/completions" / words[0], *words).split()


def complete_in_fish(share, line):
    script = "source $argv[1]; complete -C $argv[2] | cut -f1"
    file = share / f"fish/vendor_completions.d/{line.split()[0]}.fish"
    return run("fish", "--no-config", "-c", script, file, line).split()


def complete_in_zsh(share, line):
    """zsh completes only in its line editor, so this types into a terminal, and reads the line back."""
    script = r"""zmodload zsh/zpty; zpty shell zsh -f
                 zpty -w shell "fpath+=$1; autoload compinit; compinit -uD; bindkey -e; echo 'rea'dy"
                 zpty -r shell seen '*ready*'
                 zpty -w shell "$2"$'\t\C-aecho "BEG"IN \C-e "E"ND'
                 zpty -r shell seen '*BEGIN*END*'; echo ${${seen##*BEGIN}%END*}"""
    return run("zsh", "-fc", script, "-", share / "zsh/vendor-completions", line, timeout=60).split()[-1:]


@pytest.mark.parametrize("complete", [complete_in_bash, complete_in_fish, complete_in_zsh])
@pytest.mark.parametrize("line, expected", [("sublet subm", "submit"),
                                            ("sublet --json token rev", "revoke"),
                                            ("sublet run --cpus 1 --no-req", "--no-requeue"),
                                            ("sublet-agent --lend wa", "watch")])
def test_completions(share, complete, line, expected):
    assert complete(share, line) == [expected]


def test_units_verify(programs, tmp_path):
    for unit in (PACKAGING / "systemd").iterdir():
        (tmp_path / unit.name).write_text(unit.read_text().replace("=/usr/", f"={programs.prefix}/"))
    assert run("systemd-analyze", "verify", "--man=no", *tmp_path.iterdir()) == ""


@pytest.mark.parametrize("examples", [False, True])
def test_configuration_is_valid_with_its_examples(bare_cluster, examples):
    def text_of(name):
        text = (PACKAGING / "etc" / name).read_text()
        return re.sub(r"^#(?=\w)", "", text, flags=re.M) if examples else text

    cluster = bare_cluster
    cluster.start_allocator(text_of("allocator.conf"))  # The harness's flags win, and keep it on loopback.
    (cluster.folder / "agent.conf").write_text(text_of("agent.conf"))
    cluster.add_agent("n1", "--config", cluster.folder / "agent.conf")
    assert cluster.node()["capacity"].get("gpu", 0) == (2 if examples else 0)
