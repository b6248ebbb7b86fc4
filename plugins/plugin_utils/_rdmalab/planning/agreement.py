"""What a team can do together: the minimum over its members, and who set it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

from ..benchmark.refusals import beyond_tcp
from ..errors import RdmalabError
from ..model.benchmark import ATOMICS, Entry, Transport
from ..model.fleet import Capabilities, Endpoint, Host, Port
from ..model.ops import max_bytes
from ..model.plan import Decision
from ..text import listed
from .algorithms import ranked


def choose_transport(
    traffic: Sequence[Entry], preference: Sequence[Transport], members: Sequence[Host]
) -> tuple[Transport, tuple[Decision, ...]]:
    """The first that all can use. Failing that, verbs among those who have it, with the rest untested."""
    lacking = [host for host in members if not host.ports]
    unsupported = next(filter(None, map(beyond_tcp, traffic)), None)
    passed_over = []
    for transport in preference:
        if transport == "verbs" and lacking:
            passed_over.append(Decision("verbs", False, _no_verbs(lacking[0]), host=lacking[0].name))
        elif transport == "tcp" and unsupported:
            passed_over.append(Decision("tcp", False, f"it cannot carry {unsupported}"))
        else:
            return transport, tuple(passed_over)
    if "verbs" in preference and len(lacking) < len(members):
        return "verbs", tuple(decision for decision in passed_over if decision.feature == "tcp")
    raise RdmalabError(_no_transport(lacking, unsupported))


def _no_verbs(host: Host) -> str:
    return host.no_verbs or "it has no RDMA port."


def _no_transport(lacking: Sequence[Host], unsupported: str | None) -> str:
    names = defaultdict(list)
    for host in lacking:
        names[_no_verbs(host)].append(host.name)
    causes = [f"No RDMA on {listed(hosts, 8)}: {reason}" for reason, hosts in names.items()]
    tcp = (
        f"tcp cannot carry {unsupported}." if unsupported else "Or measure TCP with -e rdmalab_transport=tcp."
    )
    prepare = "The playbook rdmalab.bench.prepare_hosts installs what verbs needs, and Soft-RoCE if asked."
    return " ".join([*causes, prepare, tcp])


class Agreement:
    """The ports that carry one entry, and what they have agreed so far. On tcp there are none."""

    def __init__(self, entry: Entry, ports: Mapping[Endpoint, Port]) -> None:
        self._entry = entry
        self._ports = ports
        self.decisions: list[Decision] = []

    @property
    def link_gbps(self) -> float | None:
        return min(filter(None, (port.link_gbps for port in self._ports.values())), default=None)

    def check_features(self) -> None:
        """Refuse what the entry demands and some member lacks."""
        entry = self._entry
        self._require(f"connection: {entry.connection}", lambda can: entry.connection in can.connections)
        if any(op.op in ATOMICS for op in entry.ops):
            self._require("atomics", lambda can: can.atomics)
        if entry.srq:
            self._require("srq", lambda can: can.srq)
        self.limit("size", "message_bytes", max_bytes(entry), 0)

    def limit(self, key: str, capability: str, asked: int | None, default: int) -> int:
        """What was asked, if every member can do it. Otherwise the default, lowered to suit them all."""
        limits = {end: getattr(port.capabilities, capability) for end, port in self._ports.items()}
        if not limits:
            return default if asked is None else asked
        weakest = min(limits, key=limits.__getitem__)
        least: int = limits[weakest]
        if asked is not None and asked > least:
            raise self._refusal(f"{key} {asked}", weakest, f"allows at most {least}. Lower it.")
        if asked is None and least < min(default, max(limits.values())):
            self._decide(key, least > 0, f"{least}, the most that {self._name(weakest)} allows", weakest.host)
        return min(default, least) if asked is None else asked

    def algorithm(self, members: int, dropped: Sequence[Decision]) -> str:
        obstacles = []
        for algorithm in ranked(self._entry, members):
            obstacle = self._multicast_obstacle(dropped) if algorithm == "multicast" else None
            if obstacle is None:
                order = "`algorithm` lists" if self._entry.algorithm else "suits this size and team"
                self._decide(algorithm, True, f"the first available that {order}", None)
                return algorithm
            self._decide(algorithm, False, *obstacle)
            obstacles.append(f"{algorithm}{f' on {obstacle[1]}' if obstacle[1] else ''}: {obstacle[0]}")
        raise RdmalabError(
            f"traffic entry '{self._entry.name}' has no algorithm left ({'; '.join(obstacles)}). "
            "List another in `algorithm`, or leave that out."
        )

    def _multicast_obstacle(self, dropped: Sequence[Decision]) -> tuple[str, str | None] | None:
        if not self._ports:
            return "tcp has no multicast", None
        if self._entry.setup == "rdma_cm":
            return "setup: rdma_cm joins no multicast groups", None
        for end, port in self._ports.items():
            if not port.capabilities.multicast:
                return f"{port.device} has no multicast over RoCE v2 with IPv4", end.host
        return next(
            ((failed.reason, failed.host) for failed in dropped if failed.feature == "multicast"), None
        )

    def _require(self, feature: str, has: Callable[[Capabilities], bool]) -> None:
        for end, port in self._ports.items():
            if not has(port.capabilities):
                raise self._refusal(feature, end, "does not support that. Leave it, or that host, out.")

    def _decide(self, feature: str, enabled: bool, reason: str, host: str | None) -> None:
        self.decisions.append(Decision(feature, enabled, reason, self._entry.name, host))

    def _name(self, end: Endpoint) -> str:
        return f"{self._ports[end].device} on {end.host}"

    def _refusal(self, need: str, end: Endpoint, why: str) -> RdmalabError:
        return RdmalabError(f"traffic entry '{self._entry.name}' needs {need}, but {self._name(end)} {why}")
