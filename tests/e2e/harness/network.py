"""Hosts that are network namespaces, joined by a router that can drop their packets. Needs root.

The namespaces have no names and no link to the machine's own network, so they go with their last process."""
import contextlib
import ctypes
import functools
import os
import shutil
import subprocess
from pathlib import Path

from .cluster import Cluster

CLONE_NEWNET = 0x40000000
OWN_NAMESPACE = "/proc/thread-self/ns/net"
IP = shutil.which("ip", path=f"{os.environ['PATH']}:/usr/sbin:/sbin")


def call_libc(name, *arguments):
    if getattr(ctypes.CDLL(None, use_errno=True), name)(*arguments) != 0:
        raise OSError(ctypes.get_errno(), f"{name}: {os.strerror(ctypes.get_errno())}")


@functools.cache
def obstacle():
    """Why there can be no namespaces here, or None."""
    if not IP:
        return "network namespaces need iproute2"
    try:
        Namespace().close()
    except PermissionError:
        return "this user may not make network namespaces"
    return None


class Namespace:
    """It starts with a loopback device and nothing else."""

    def __init__(self):
        with open(OWN_NAMESPACE) as home:
            call_libc("unshare", CLONE_NEWNET)
            self.handle = open(OWN_NAMESPACE)
            call_libc("setns", home.fileno(), CLONE_NEWNET)
        self.path = f"/proc/{os.getpid()}/fd/{self.handle.fileno()}"
        self.ip("link set lo up")

    @contextlib.contextmanager
    def inside(self):
        """The sockets, threads and processes that this thread makes meanwhile belong to the namespace."""
        with contextlib.ExitStack() as always:
            home = always.enter_context(open(OWN_NAMESPACE))
            call_libc("setns", self.handle.fileno(), CLONE_NEWNET)
            always.callback(call_libc, "setns", home.fileno(), CLONE_NEWNET)
            yield

    def ip(self, *commands):
        with self.inside():
            subprocess.run([IP, "-batch", "-"], input="\n".join(commands) + "\n", text=True, check=True)

    def close(self):
        self.handle.close()


class Host(Namespace):
    def __init__(self, router, number):
        super().__init__()
        self.router, self.port = router, f"port{number}"
        self.address, gateway = f"10.0.{number}.2", f"10.0.{number}.1"
        router.ip(f"link add {self.port} type veth peer name eth0 netns {self.path}",
                  f"address add {gateway}/24 dev {self.port}", f"link set {self.port} up")
        self.ip(f"address add {self.address}/24 dev eth0", "link set eth0 up",
                f"route add default via {gateway}")

    @contextlib.contextmanager
    def cut_off(self, sending=True, receiving=True):
        """The router drops the packets without a word to either end."""
        rules = [f"{side} {self.address} blackhole" for side, cut in (("from", sending), ("to", receiving))
                 if cut]
        self.router.ip(*(f"rule add {rule}" for rule in rules))
        try:
            yield
        finally:
            self.router.ip(*(f"rule delete {rule}" for rule in rules))


class Network:
    def __init__(self):
        self.router, self.hosts = Namespace(), {}
        with self.router.inside():
            Path("/proc/sys/net/ipv4/ip_forward").write_text("1")

    def host(self, name):
        """Made when it is first named."""
        if name not in self.hosts:
            self.hosts[name] = Host(self.router, len(self.hosts) + 1)
        return self.hosts[name]

    def close(self):
        for namespace in self.router, *self.hosts.values():
            namespace.close()


class SpreadCluster(Cluster):
    """Each daemon is on the host of its own name. Clients are on the allocator's, so no cut stops them."""

    def __init__(self, programs, network, backend=None):
        super().__init__(programs, backend)
        self.network, self.head = network, network.host("allocator")
        self.link_address = f"{self.head.address}:{self.link_port}"

    def daemon(self, name, *arguments, **options):
        daemon = super().daemon(name, *arguments, **options)
        daemon.start = self.network.host(name).inside()(daemon.start)
        return daemon

    def request(self, *arguments, **options):
        with self.head.inside():
            return super().request(*arguments, **options)

    def spawn_cli(self, *arguments, **options):
        with self.head.inside():
            return super().spawn_cli(*arguments, **options)
