"""The agents' port at the level of frames, for tests that stand between two of their own daemons."""
import contextlib
import socket
import struct
import threading

from .waiting import PATIENCE_S

AGENT_GREETING, ALLOCATOR_GREETING = b"\0SP\0\0\x30\0\0", b"\0SP\0\0\x31\0\0"
REJECT, INITIATE, RESPOND, FINISH, SEALED = range(5)
ROUTING, VERSION = b"\x80\0\0\0", 1
TYPE_AT = len(ROUTING) + 1


def frame(kind, body):
    return ROUTING + bytes([VERSION, kind]) + body


def send(link, message):
    link.sendall(struct.pack(">Q", len(message)) + message)


def read(link, count):
    data = b""
    while len(data) < count:
        if not (more := link.recv(count - len(data))):
            raise ConnectionResetError
        data += more
    return data


def receive(link):
    return read(link, struct.unpack(">Q", read(link, 8))[0])


def greet(link, greeting):
    link.settimeout(PATIENCE_S)
    link.sendall(greeting)
    read(link, len(greeting))
    return link


def dial(port):
    return greet(socket.create_connection(("127.0.0.1", port)), AGENT_GREETING)


class Tap:
    """Carries one agent's connection. `change[side]` maps each sealed frame from there to those passed on."""

    def __init__(self, allocator_port):
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port, self.allocator_port = self.listener.getsockname()[1], allocator_port
        self.change, self.seen, self.links = {}, {"agent": [], "allocator": []}, [self.listener]
        threading.Thread(target=self.serve, daemon=True).start()

    def serve(self):
        agent, allocator = greet(self.listener.accept()[0], ALLOCATOR_GREETING), dial(self.allocator_port)
        self.links += [agent, allocator]
        threading.Thread(target=self.carry, args=("allocator", allocator, agent), daemon=True).start()
        self.carry("agent", agent, allocator)

    def carry(self, side, source, sink):
        with contextlib.suppress(OSError):
            while True:
                message = receive(source)
                self.seen[side].append(message)
                change = self.change.get(side) if message[TYPE_AT] == SEALED else None
                for passed in change(message) if change else [message]:
                    send(sink, passed)

    def close(self):
        for link in self.links:
            link.close()
