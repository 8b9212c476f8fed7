"""`sublet` on a pseudo-terminal that is its controlling one, as under a shell."""
import contextlib
import fcntl
import os
import pty
import re
import select
import struct
import termios
import time

from .waiting import PATIENCE_S


def plain(text):
    return re.sub(r"\x1b\[[?\d;]*[A-Za-z]", "", text)


class Terminal:
    def __init__(self, cluster, *arguments, columns=80, rows=24, **env):
        self.keyboard, device = pty.openpty()
        self.resize(columns, rows)
        self.received = b""
        self.process = cluster.spawn_cli(*arguments, stdin=device, stdout=device, stderr=device,
                                         env={"TERM": "xterm", **env}, start_new_session=True,
                                         preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0))
        os.close(device)

    def resize(self, columns, rows):
        fcntl.ioctl(self.keyboard, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def type(self, keys):
        os.write(self.keyboard, keys.encode())

    @property
    def shown(self):
        return self.received.decode(errors="replace").replace("\r\n", "\n")

    def read(self):
        """False once the program has gone."""
        assert select.select([self.keyboard], [], [], PATIENCE_S)[0], f"nothing came after: {self.shown}"
        with contextlib.suppress(OSError):
            self.received += (more := os.read(self.keyboard, 65536))
            return bool(more)
        return False

    def expect(self, pattern):
        """Reads until what is shown, less its escape sequences, matches."""
        deadline = time.monotonic() + PATIENCE_S
        while not (match := re.search(pattern, plain(self.shown))):
            assert self.read() and time.monotonic() < deadline, f"no {pattern!r} in: {self.shown[-3000:]}"
        return match

    def finish(self):
        """The exit status. Afterwards, `echoes` tells how the program left the terminal."""
        while self.read():
            pass
        self.echoes = bool(termios.tcgetattr(self.keyboard)[3] & termios.ECHO)
        os.close(self.keyboard)
        return self.process.wait(PATIENCE_S)
