"""Waiting for conditions, with deadlines."""
import os
import time

EMULATED = os.environ.get("SUBLET_EMULATED") == "1"
PATIENCE_S = 120 if EMULATED else 60
POLL_S = 0.2 if EMULATED else 0.02


def wait_for(condition, what, seconds=PATIENCE_S, poll_s=POLL_S):
    """The first true value of condition()."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {seconds} s for {what}"
        time.sleep(poll_s)
    return value


def stays(condition, what, seconds):
    """For what must not happen: condition() is true throughout."""
    deadline = time.monotonic() + seconds
    while True:
        assert condition(), f"no longer true: {what}"
        if time.monotonic() > deadline:
            return
        time.sleep(POLL_S)
