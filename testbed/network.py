"""The switch between the hosts, and network faults. Nothing here has a route out."""

from collections.abc import Iterable
from ipaddress import IPv4Network

from testbed.namespace import Namespace
from testbed.spec import HostSpec
from testbed.workspace import Workspace

SUBNET = IPv4Network("10.77.0.0/16")
DOCKER_ADDRESS = "172.17.0.1"


def address(port: int) -> str:
    return str(SUBNET[10 + port])


class Switch:
    """A bridge in a namespace of its own, so that the machine's network is never touched."""

    def __init__(self, workspace: Workspace) -> None:
        folder = workspace.path / "switch"
        folder.mkdir(exist_ok=True)
        self.namespace = Namespace(workspace, folder)

    def start(self) -> None:
        self.namespace.start("ip link add switch up type bridge")

    def plug(self, port: int, host: Namespace, spec: HostSpec) -> None:
        commands = ["link set lo up"]
        if spec.docker0:
            commands += [
                "link add docker0 up type veth peer name container0",
                "link set container0 up",
                f"address add {DOCKER_ADDRESS}/16 dev docker0",
            ]
        # A fixed hardware address keeps the neighbours' caches right when a host comes back.
        hardware = f"02:00:00:00:{port >> 8:02x}:{port & 255:02x}"
        commands += [
            f"link add {spec.interface} up address {hardware} type veth "
            f"peer name port{port} netns /proc/self/fd/{{switch}}",
            f"address add {address(port)}/{SUBNET.prefixlen} dev {spec.interface}",
        ]
        with open(f"/proc/{self.namespace.init.pid}/ns/net", "rb") as switch:
            batch = "\n".join(commands).format(switch=switch.fileno())
            host.run(["ip", "-batch", "-"], stdin=batch + "\n", pass_fds=[switch.fileno()])
        self.namespace.run(["ip", "link", "set", f"port{port}", "master", "switch", "up"])

    def unplug(self, port: int) -> None:
        self.namespace.run(["ip", "link", "delete", f"port{port}"])


def add_cable(interface: str, near: tuple[Namespace, str], far: tuple[Namespace, str]) -> None:
    """A second network between two hosts. Each end is a host and its ADDRESS/PREFIX."""
    with open(f"/proc/{far[0].init.pid}/ns/net", "rb") as other:
        peer = ["peer", "name", interface, "netns", f"/proc/self/fd/{other.fileno()}"]
        near[0].run(
            ["ip", "link", "add", interface, "type", "veth", *peer], pass_fds=[other.fileno()]
        )
    for host, own in (near, far):
        batch = f"address add {own} dev {interface}\nlink set {interface} up\n"
        host.run(["ip", "-batch", "-"], stdin=batch)


def drop_from(host: Namespace, table: str, addresses: Iterable[str]) -> None:
    """Drops on arrival: a sender whose own firewall dropped the packets would be told."""
    rules = f"""
        add table ip {table}
        add chain ip {table} input {{ type filter hook input priority 0; }}
        add rule ip {table} input ip saddr {{ {", ".join(addresses)} }} drop
    """
    host.run(["nft", "-f", "-"], stdin=rules)


def stop_dropping(host: Namespace, table: str) -> None:
    host.run(["nft", "-f", "-"], stdin=f"add table ip {table}\ndelete table ip {table}\n")


def cap_bandwidth(namespace: Namespace, interface: str, rate: str | None) -> None:
    """Limits what leaves through the interface, to a rate as tc spells it; None lifts that."""
    queue = ["tbf", "rate", rate, "burst", "128kb", "latency", "50ms"] if rate else ["pfifo"]
    namespace.run(["tc", "qdisc", "replace", "dev", interface, "root", *queue])
