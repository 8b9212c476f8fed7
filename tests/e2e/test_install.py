"""The installed programs need neither the checkout nor the build."""
import subprocess
import types

from harness.processes import BUILD, SOURCE


def test_installed_programs_run_a_job(bare_cluster):
    cluster = bare_cluster
    subprocess.run(["cmake", "--install", BUILD, "--prefix", cluster.folder / "first"], check=True)
    prefix = (cluster.folder / "first").rename(cluster.folder / "moved")
    assert {p.name for p in (prefix / "bin").iterdir()} == {"sublet", "sublet-agent", "sublet-allocator"}
    cluster.programs = types.SimpleNamespace(bin=prefix / "bin")
    cluster.start_allocator()
    cluster.add_agent()

    result = cluster.cli("run", "--memory", "32M", "--", "sh", "-c", "echo out; echo err >&2; exit 3")
    assert (result.returncode, result.stdout) == (3, "out\n") and "err\n" in result.stderr
    for daemon in cluster.daemons():
        with open(f"/proc/{daemon.pid}/maps") as maps:
            assert not [line for line in maps if f"{BUILD}/" in line or f"{SOURCE}/" in line]
