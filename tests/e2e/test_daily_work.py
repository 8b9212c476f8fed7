"""The scenarios of docs/jobs.md and docs/from-slurm.md, as a user runs them."""
import collections
import json
import os
import pty
import re
import select
import shutil
import subprocess

import pytest

from harness import PATIENCE_S, wait_for
from harness.cluster import as_user
from harness.jobs import Job
from harness.processes import SOURCE

SMALL = ("--cpus", "0.1", "--memory", "32M")


@pytest.fixture
def node(cluster):
    cluster.add_agent("n1", "--resource", "licence=1")
    return cluster


def submit(cluster, *arguments, **options):
    done = cluster.cli("submit", *arguments, **options)
    assert (done.returncode, done.stderr) == (0, "")
    return Job(cluster, done.stdout.strip())


def write(cluster, name, content):
    (cluster.folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


def lines(cluster, name):
    return (cluster.folder / name).read_text().splitlines()


def test_a_sweep_of_a_thousand_is_retried_where_it_failed(node):
    items = [f"sample {number}" for number in range(1000)]
    bad = items[99::100]
    write(node, "samples.txt", "\n".join(items))
    script = 'echo "$SUBLET_ITEM" >>ran; case $SUBLET_ITEM in *99) [ -e mended ];; esac'
    job = submit(node, *SMALL, "--each-line", "samples.txt", "--max-parallel", "16", "--", "sh", "-c", script)
    wait_for(lambda: len(node.listing("jobs", "&state=failed")), "the sweep", 5 * PATIENCE_S, poll_s=0.2)
    done = node.cli("wait", job.id)
    assert done.returncode == 1 and "sample 99" in done.stderr
    assert (job.get()["counts"]["succeeded"], job.get()["counts"]["failed"]) == (990, 10)

    write(node, "mended", "")
    assert node.cli("retry", job.id).returncode == 0
    assert node.cli("wait", job.id).returncode == 0
    assert collections.Counter(lines(node, "ran")) == collections.Counter(items + bad)


def test_items_arrive_exactly_as_typed(node):
    items = ["plain", "two  words ", "\"double\" 'single'", "$(touch gotcha) `touch gotcha` $HOME",
             "; touch gotcha", "-n", "# no remark", "back\\slash\ttab", "größe 大", "%j %a"]
    write(node, "items.txt", "\ufeff" + "\r\n\r\n".join(items) + "\r\n \r\n")
    done = node.cli("run", *SMALL, "--each-line", "items.txt", "printenv", "SUBLET_ITEM", text=False)
    assert (done.returncode, done.stdout.decode()) == (0, "".join(f"{item}\n" for item in items))
    assert not (node.folder / "gotcha").exists()

    write(node, "wide.txt", "a\r\nb\r\n".encode("utf-16"))
    done = node.cli("submit", "--each-line", "wide.txt", "true")
    assert done.returncode == 2 and "wide.txt" in done.stderr and "UTF-16" in done.stderr


def test_an_array_is_followed_across_its_gaps(node):
    script = "echo $SUBLET_INDEX; [ $SUBLET_INDEX != 7 ]"
    done = node.cli("run", *SMALL, "--array", "1000000,3-9:4%1", "--", "sh", "-c", script)
    assert (done.returncode, done.stdout) == (1, "3\n7\n1000000\n") and "container 7 " in done.stderr
    (job,) = node.listing("jobs")
    assert job["max_parallel"] == 1 and node.cli("logs", job["id"]).stdout == done.stdout
    assert node.cli("logs", job["id"], "--index", "7").stdout == "7\n"
    done = node.cli("logs", job["id"], "--index", "4")
    assert (done.returncode, done.stdout) == (1, "") and "it has 3-7:4,1000000" in done.stderr


def test_a_pipeline_whose_middle_fails(node):
    def stage(name, *flags, then="true"):
        return submit(node, *SMALL, *flags, write(node, f"{name}.sh", f"echo {name} >>ran; {then}\n"))

    fetch = stage("fetch", "--hold")
    train = stage("train", "--after", fetch.id, then="[ -e mended ]")
    plot = stage("plot", "--after", train.id)
    alert = stage("alert", "--after-failure", train.id)
    clean = stage("clean", "--after-any", f"{alert.id},{plot.id}")
    assert f"job {fetch.id}" in node.cli("why", train.id).stdout
    assert node.cli("release", fetch.id).returncode == 0
    assert node.cli("wait", clean.id).returncode == 0
    assert lines(node, "ran") == ["fetch", "train", "alert", "clean"]
    assert (plot.get()["state"], plot.get()["reason"]) == ("cancelled", "dependency_failed")
    done = node.cli("wait", plot.id)
    assert done.returncode == 1 and f"job {train.id}" in done.stderr
    assert f"job {train.id}" in node.cli("logs", plot.id).stderr
    done = node.cli("run", *SMALL, "--after", train.id, "true")
    assert done.returncode == 125 and f"job {train.id}" in done.stderr
    done = node.cli("submit", *SMALL, "--after", train.id, "true")
    assert done.returncode == 0 and f"cancelled: it was to start after job {train.id}" in done.stderr

    write(node, "mended", "")
    done = node.cli("retry", plot.id, train.id)
    assert done.stdout == f"job {train.id} runs again\njob {plot.id} runs again\n"
    assert node.cli("wait", plot.id).returncode == 0
    assert lines(node, "ran")[4:] == ["train", "plot"]


def test_run_follows_retries_and_explains_a_time_limit(node):
    script = "echo $SUBLET_ATTEMPT; [ $SUBLET_ATTEMPT = 3 ]"
    done = node.cli("run", *SMALL, "--retries", "5", "--retry-delay", "10ms", "--", "sh", "-c", script)
    assert (done.returncode, done.stdout) == (0, "1\n2\n3\n")
    done = node.cli("run", *SMALL, "--time", "200ms", "sleep", "600")
    assert done.returncode != 0 and "--time" in done.stderr


def test_the_checkpointing_example_is_evicted_and_resumes(node):
    shutil.copy(SOURCE / "docs/examples/checkpoint.sh", node.folder)
    step = 'if [ "$SUBLET_ATTEMPT $0" = "1 4" ]; then touch busy; exec sleep 600; fi; echo $0 >>steps'
    job = submit(node, *SMALL, "--resource", "licence=1", "checkpoint.sh", "6", "sh", "-c", step)
    wait_for((node.folder / "busy").exists, "the fourth step")
    assert job.container()["class"] == "opportunistic"
    owner = node.cli("run", *SMALL, "--class", "guaranteed", "--resource", "licence=1", "true")
    assert owner.returncode == 0 and node.cli("wait", job.id).returncode == 0
    assert job.container()["evictions"] == 1 and lines(node, "steps") == list("123456")
    assert node.cli("logs", job.id, "--attempt", "1").stdout == "saved at step 4\n"
    assert node.cli("logs", job.id).stdout == "resuming at step 4\nfinished 6 steps\n"


SBATCH_SCRIPT = """\
#!/bin/bash
#SBATCH --job-name=blast          # shown by squeue
#SBATCH --partition=batch
#SBATCH --nodes=1
#SBATCH --ntasks=1
#SBATCH --cpus-per-task=2
#SBATCH --mem=100
#SBATCH -t 0-01:30
#SBATCH --array=1-5:2%2
#SBATCH -o logs/%x_%A_%a.out
#SBATCH -e logs/%x_%A_%a.err
#SBATCH --mail-type=END,FAIL

set -euo pipefail
cd "$SLURM_SUBMIT_DIR"
inputs=(a b c d e f)
echo "$SLURM_JOB_NAME $SLURM_ARRAY_JOB_ID ${inputs[$SLURM_ARRAY_TASK_ID]} $SLURM_CPUS_PER_TASK $1"
echo "$SLURM_JOB_PARTITION $SLURM_MEM_PER_NODE $SLURM_NTASKS" >&2
"""


@pytest.mark.parametrize("line_end", ["\n", "\r\n"], ids=["LF", "CRLF"])
def test_an_ordinary_sbatch_script(bare_cluster, line_end):
    cluster = bare_cluster
    cluster.start_allocator('queue "other" { guarantee = "50%" }\nqueue "batch" { guarantee = "50%" }')
    cluster.add_agent()
    write(cluster, "blast.sbatch", SBATCH_SCRIPT.replace("\n", line_end))
    done = cluster.cli("submit", "blast.sbatch", "an argument")
    assert done.returncode == 0 and re.fullmatch(r".*blast.sbatch: line 12: .*--mail-type.*\n", done.stderr)
    job = Job(cluster, done.stdout.strip()).wait()
    assert (job["state"], job["time_limit_s"], job["max_parallel"]) == ("succeeded", 5400, 2)
    assert len(os.listdir(cluster.folder / "logs")) == 6
    for index, letter in (1, "b"), (3, "d"), (5, "f"):
        stem = f"logs/blast_{job['id']}_{index}"
        assert lines(cluster, f"{stem}.out") == [f"blast {job['id']} {letter} 2 an argument"]
        assert lines(cluster, f"{stem}.err") == ["batch 100 1"]
    assert "logs/%x_%A_%a.out" in cluster.cli("logs", job["id"]).stderr


@pytest.mark.parametrize("own, shared", [("output", "error"), ("error", "output")])
def test_a_file_is_emptied_unless_the_containers_share_it(node, own, shared):
    flags = (*SMALL, "--count", "2", f"--{own}", "own.%a", f"--{shared}", "shared")
    for word in "old", "new":
        done = node.cli("run", *flags, "--", "sh", "-c", f"echo {word}; echo {word} >&2")
        assert done.returncode == 0 and "every container will write to shared" in done.stderr
    assert lines(node, "own.0") == lines(node, "own.1") == ["new"]
    assert lines(node, "shared") == ["old", "old", "new", "new"]


def test_a_jobs_id_alone_keeps_files_apart_and_logs_names_the_file(node):
    write(node, "job.sh", "#SBATCH -o %x-%j.out\necho $SUBLET_INDEX")
    array, alone = submit(node, *SMALL, "--array", "4,5", "job.sh"), submit(node, *SMALL, "job.sh")
    assert node.cli("wait", array.id, alone.id).returncode == 0
    assert [lines(node, f"job.sh-{array.id}_{index}.out") for index in (4, 5)] == [["4"], ["5"]]
    assert node.cli("logs", alone.id).stderr.endswith(f" goes to job.sh-{alone.id}.out\n")


def test_a_script_can_come_from_a_pipe_and_its_limit_be_lifted(node):
    source, sink = os.pipe()
    os.write(sink, b"#SUBLET --time 1ms\necho piped")
    os.fchmod(source, 0o644), os.close(sink)
    job = submit(node, *SMALL, "--time", "none", f"/dev/fd/{source}", pass_fds=[source])
    os.close(source)
    assert job.wait()["time_limit_s"] is None and node.cli("logs", job.id).stdout == "piped\n"


def test_excluding_every_node_is_named_as_the_cause(node):
    assert "it excludes them all" in node.cli("submit", *SMALL, "--exclude", "n1", "true").stderr


def test_a_script_is_kept_as_it_was_and_the_command_line_wins(node):
    write(node, "job", "\ufeff#!/bin/sh\n#SUBLET --cpus 3 --memory 32M --hold\necho kept $1\n")
    job = submit(node, "--cpus", "0.5", "job", "--cpus")
    (node.folder / "job").unlink()
    node.allocator.kill()
    node.start_allocator()
    assert node.cli("release", job.id).returncode == 0
    assert job.wait()["name"] == "job"
    assert job.get()["resources"] == {"cpus": 0.5, "memory_mib": 32, "licence": 0}
    assert node.cli("logs", job.id).stdout == "kept --cpus\n"


def test_a_job_does_not_pass_its_own_sizes_to_those_it_submits(node):
    write(node, "inner.sh", "echo ${SUBLET_ITEM-none} $OMP_NUM_THREADS $SLURM_CPUS_PER_TASK")
    write(node, "outer.sh", f"#SBATCH -c 1 --mem=256\n{node.programs.bin}/sublet run -c 3 -m 32M inner.sh")
    done = node.cli("run", "--each-line", write(node, "items", "a"), "outer.sh",
                    env={"SUBLET_URL": f"unix:{node.socket}"})
    assert done.stdout == "none 3 3\n", done.stderr


def test_a_program_runs_where_it_is_after_two_dashes(node):
    write(node, "tool", '#!/bin/sh\necho "$0"\n')
    (node.folder / "tool").chmod(0o755)
    job = submit(node, *SMALL, "--", "./tool")
    assert node.cli("logs", "--follow", job.id).stdout == "./tool\n"
    assert node.cli("run", *SMALL, "./tool").stdout == "./tool\n"
    assert submit(node, *SMALL, "./tool").get()["script"] == '#!/bin/sh\necho "$0"\n'


@pytest.mark.parametrize("content, cause", [
    (None, "No such file"), (b"", "empty"), ("true\n".encode("utf-16"), "UTF-16"),
    (b"#\n# caf\xe9", "line 2"), (b"\n#!/bin/bash\n", "#! must be the first"),
    (b"#" * 2**21, "limit of 1 MiB"), (b"#SUBLET --time 5\n", "line 1: --time")], ids=range(7))
def test_a_script_that_cannot_run_is_refused_with_the_cause(bare_cluster, content, cause):
    if content is not None:
        write(bare_cluster, "job.sh", content)
    done = subprocess.run([bare_cluster.programs.bin / "sublet", "submit", "--url", "unix:none", "job.sh"],
                          cwd=bare_cluster.folder, capture_output=True, text=True)
    assert done.returncode == 2 and "job.sh" in done.stderr and cause in done.stderr


def test_run_passes_on_its_input_across_a_restart(node):
    data = bytes(range(256)) * 4001
    write(node, "data", data)
    with (node.folder / "data").open("rb") as source:
        assert node.cli("run", *SMALL, "cat", stdin=source, text=False).stdout == data
        source.seek(0)
        assert node.cli("run", *SMALL, "head", "-c", "3", stdin=source, text=False).stdout == data[:3]
        source.seek(0)
        assert node.cli("run", *SMALL, "--no-stdin", "cat", stdin=source).stdout == ""
        assert source.read() == data

    run = node.spawn_cli("run", *SMALL, "cat", stdin=subprocess.PIPE)
    run.stdin.write("before\n")
    run.stdin.flush()
    assert run.stdout.readline() == "before\n"
    node.allocator.kill()
    node.start_allocator()
    assert run.communicate("after\n", PATIENCE_S)[0] == "after\n" and run.returncode == 0


def test_only_a_job_that_was_given_input_never_runs_again(node):
    flags = (*SMALL, "--retries", "1", "--retry-delay", "10ms", "--", "sh", "-c")
    run = node.spawn_cli("run", *flags, "cat; exit 3", stdin=subprocess.PIPE)
    assert run.communicate("once\n", PATIENCE_S)[0] == "once\n" and run.returncode == 3
    job = Job(node, node.listing("jobs")[0]["id"])
    done = node.cli("retry", job.id)
    assert job.container()["attempt"] == 1 and done.returncode == 1 and "input" in done.stderr

    silent, open_end = os.pipe()
    done = node.cli("run", *flags, "echo $SUBLET_ATTEMPT; exit 3", stdin=silent)
    os.close(silent), os.close(open_end)
    assert (done.returncode, done.stdout) == (3, "1\n2\n")


def test_run_leaves_the_terminal_alone_while_in_the_background(node):
    ours, theirs = pty.openpty()
    job = "sh -c 'echo started; head -n 1'"
    session = f"{node.programs.bin}/sublet run {' '.join(SMALL)} {job} & read -r _ <go; fg >/dev/null"
    os.mkfifo(node.folder / "go")
    shell = subprocess.Popen(["setsid", "--ctty", "--wait", "bash", "-mc", session], stdin=theirs,
                             stderr=theirs, stdout=subprocess.PIPE, text=True, cwd=node.folder,
                             env={**node.environment(), "SUBLET_URL": node.url, "SUBLET_TOKEN": node.token})
    os.write(ours, b"typed\n")
    assert select.select([shell.stdout], [], [], PATIENCE_S)[0] and shell.stdout.readline() == "started\n"
    assert node.listing("jobs")[0]["requeue"]
    write(node, "go", "\n")
    assert shell.communicate(timeout=PATIENCE_S)[0] == "typed\n" and shell.returncode == 0
    os.close(ours), os.close(theirs)


def test_input_that_cannot_be_read_fails_the_run(node):
    folder = os.open(node.folder, os.O_RDONLY)
    done = node.cli("run", *SMALL, "cat", stdin=folder)
    os.close(folder)
    assert done.returncode == 125 and "Is a directory" in done.stderr
    assert node.listing("jobs")[0]["state"] == "cancelled"


SNAKEFILE = """\
rule join:
    input: "a.txt", "b.txt"
    output: "all.txt"
    threads: 2
    shell: "cat {input} >{output}"

rule make:
    output: "{name,[ab]}.txt"
    resources: mem_mb=512
    shell: "echo {wildcards.name} $SUBLET_JOB >{output}"
"""


@pytest.mark.skipif(not shutil.which("snakemake"), reason="needs Debian's snakemake")
def test_the_manuals_recipe_runs_a_snakemake_workflow(cluster):
    cluster.add_agent(memory="4G")
    write(cluster, "Snakefile", SNAKEFILE)
    shutil.copy(SOURCE / "docs/examples/snakemake-status", cluster.folder)
    (recipe,) = re.findall(r"^snakemake .*?(?=^```)", (SOURCE / "docs/jobs.md").read_text(), re.M | re.S)
    # Under CI=true, Snakemake looks at its jobs every second instead of every ten.
    env = {**cluster.environment(), "SUBLET_URL": f"unix:{cluster.socket}", "CI": "true",
           "PATH": f"{cluster.programs.bin}:/usr/bin:/bin"}
    done = subprocess.run(["sh", "-c", recipe], cwd=cluster.folder, env=env, capture_output=True, text=True,
                          timeout=3 * PATIENCE_S, **as_user(cluster.user))
    assert done.returncode == 0, done.stderr
    jobs = json.loads(cluster.cli("jobs", "--json").stdout)["jobs"]
    assert [(job["name"], job["state"], job["resources"]) for job in jobs] == [
        *2 * [("make", "succeeded", {"cpus": 1, "memory_mib": 512})],
        ("join", "succeeded", {"cpus": 2, "memory_mib": 1024})]
    names, ids = zip(*map(str.split, lines(cluster, "all.txt")))
    assert names == ("a", "b") and set(ids) == {job["id"] for job in jobs[:2]}

    killed = cluster.submit(["sh", "-c", "kill -9 $$"]).wait()["id"]
    status = subprocess.run(["./snakemake-status", killed], cwd=cluster.folder, env=env, capture_output=True)
    assert status.stdout == b"failed\n"
