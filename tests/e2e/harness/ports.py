"""Loopback ports that nobody takes before a daemon binds them, even with several test runs on the host."""
import contextlib
import functools
import itertools
import socket

BLOCK = 200
FIRST, END = 12000, 32000  # Below those that the kernel hands out.


@functools.cache
def own_ports():
    """A block that is this process's for as long as it holds the socket named after it."""
    claim = socket.socket(socket.AF_UNIX)
    for first in range(FIRST, END, BLOCK):
        with contextlib.suppress(OSError):
            claim.bind(f"\0sublet-tests-ports-{first}")
            return claim, itertools.cycle(range(first, first + BLOCK))
    raise OSError("other test runs hold every block of ports")


def is_free(port):
    with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
        return True
    return False


def free_ports(count):
    _, ports = own_ports()
    return list(itertools.islice(filter(is_free, itertools.islice(ports, BLOCK)), count))
