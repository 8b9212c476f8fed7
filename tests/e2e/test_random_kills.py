"""tests/long/kill_daemons, at a small size."""
import subprocess

from harness.processes import SOURCE


def test_acknowledged_jobs_run_exactly_once():
    command = ["./delegated", SOURCE / "tests/long/kill_daemons", "both", "--agents", "8", "--kills", "8"]
    result = subprocess.run(command, cwd=SOURCE / "tests/e2e", capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "8 jobs ended in a gap" in result.stdout
