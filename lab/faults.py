"""Faults in cables. The state folder records what is planted, and each change brings the guest into line."""

from __future__ import annotations

import fcntl
import json
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import astuple, dataclass
from pathlib import Path

from . import network
from .cables import CABLES, UPLINKS, LabCable, LabCableEnd
from .commands import LabError
from .queues import queue_commands
from .topology import MTU_BYTES

RECORD = "faults.json"


@dataclass(frozen=True)
class LabFaultKind:
    name: str
    summary: str
    # What `python -m lab fault list` says of an amount.
    effect: str
    unit: str = ""
    least: float = 1
    most: float = 1
    # Whether it acts on the queue of what one end sends. The other kinds are settings of a port.
    has_direction: bool = False
    netem: str = ""  # Its option in netem.
    is_whole: bool = False

    def parse(self, text: str) -> float:
        try:
            return float(text.removesuffix(self.unit))
        except ValueError:
            raise self.refusal(f"'{text}'") from None

    def refusal(self, given: str) -> LabError:
        return LabError(
            f"The fault '{self.name}' takes a {'whole ' * self.is_whole}number from {self.least:g} to {self.most:g} "
            f"({self.unit}), not {given}."
        )


SLOW = LabFaultKind("slow", "limit a cable's rate", "carries {:g} Mb/s", "Mb/s", 0.01, 100_000, True)
LOSS = LabFaultKind(
    "loss", "drop packets at random", "loses {:g}% of packets", "%", 0.001, 100, True, "loss {:f}%"
)
DELAY = LabFaultKind(
    "delay", "delay packets", "delays packets by {:g} ms", "ms", 0.001, 60_000, True, "delay {:f}ms"
)
MTU = LabFaultKind(
    "mtu", "give switch ports a small MTU", "has an MTU of {:.0f} bytes", "bytes", 576, MTU_BYTES
)
PRIORITY = LabFaultKind(
    "priority", "give one DSCP a priority queue", "sends DSCP {:g} first", "DSCP", 0, 63, True, is_whole=True
)
PULLED = LabFaultKind("pull", "pull a cable", "is pulled")
KINDS = {kind.name: kind for kind in (SLOW, LOSS, DELAY, PRIORITY, MTU, PULLED)}


@dataclass(frozen=True)
class LabFault:
    cable: str
    kind: str
    # The host or switch whose incoming traffic suffers. None for a kind that has no direction.
    towards: str | None = None


Amounts = dict[LabFault, float]


def faults_on(cable: LabCable, amounts: Mapping[LabFaultKind, float], towards: str | None) -> Amounts:
    """One fault for each kind and direction. Without `towards`, both directions suffer."""
    owners = [end.owner for end in cable.ends]
    if towards is not None:
        cable.sender(towards)  # Refuses an end that the cable does not have.
    faults: Amounts = {}
    for kind, amount in amounts.items():
        if not kind.least <= amount <= kind.most or (kind.is_whole and amount % 1):
            raise kind.refusal(f"{amount:g}")
        if kind.has_direction:
            faults |= {
                LabFault(cable.name, kind.name, end): amount for end in owners if towards in (None, end)
            }
        elif towards is None:
            faults[LabFault(cable.name, kind.name)] = amount
        else:
            raise LabError(f"The fault '{kind.name}' always affects both directions. Leave out 'towards'.")
    return faults


def describe(fault: LabFault, amount: float) -> str:
    cable = CABLES[fault.cable]
    direction = f" towards {fault.towards}" if fault.towards else ""
    effect = KINDS[fault.kind].effect.format(amount)
    return f"{cable.name}: the cable from {cable.lower} to {cable.upper} {effect}{direction}."


class PlantedFaults:
    """The faults of the lab in `folder`. `run` runs a shell script as root in its guest."""

    def __init__(self, folder: Path, run: Callable[[str], object]) -> None:
        self._record = folder / RECORD
        self._run = run

    def read(self) -> Amounts:
        rows = json.loads(self._record.read_text()) if self._record.exists() else []
        return {LabFault(*fault): amount for fault, amount in rows}

    def plant(self, faults: Amounts) -> Amounts:
        """Each replaces a fault of its kind, cable and direction. Returns what was planted before."""
        if any(CABLES[fault.cable].is_routed for fault in faults):
            self._require_fabric()
        return self._change(remove=(), add=faults)

    def clear(self, cable: LabCable | None = None) -> None:
        """Repair one cable, or all of them."""
        self._change(remove=[each for each in self.read() if not cable or each.cable == cable.name], add={})

    @contextmanager
    def during(self, faults: Amounts) -> Iterator[None]:
        """Plant faults for the length of a block, and then bring back any that they replaced."""
        before = self.plant(faults)
        try:
            yield
        finally:
            self._change(remove=faults, add={each: before[each] for each in faults if each in before})

    def _change(self, remove: Collection[LabFault], add: Amounts) -> Amounts:
        with self._record.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            before = self.read()
            after = {fault: amount for fault, amount in before.items() if fault not in remove} | add
            # If the script is interrupted, the record must cover whatever it may have left in the guest.
            self._write(before | after)
            self._run("\n".join(["set -e", *_commands([*remove, *add], after)]))
            self._write(after)
        return before

    def _require_fabric(self) -> None:
        try:
            self._run(f"test -e {network.FABRIC_READY}")
        except LabError as error:
            raise LabError("The fabric is not running. Start it with `python -m lab up --fabric`.") from error

    def _write(self, faults: Amounts) -> None:
        draft = self._record.with_suffix(".new")
        draft.write_text(json.dumps([(astuple(fault), amount) for fault, amount in faults.items()]))
        draft.replace(self._record)


def _commands(changed: list[LabFault], after: Amounts) -> Iterator[str]:
    """Shell commands that touch only what has changed, since a new queue loses the packets of the old one."""
    for name, towards in dict.fromkeys((fault.cable, fault.towards) for fault in changed if fault.towards):
        yield from _queue_commands(CABLES[name], towards, after)
    for fault in (fault for fault in changed if fault.kind == MTU.name):
        for end in CABLES[fault.cable].switch_ends:
            yield f"{end.command('ip')} link set {end.link} mtu {after.get(fault, MTU_BYTES):.0f}"
        yield "ip route flush cache"  # the hosts remember the MTU that a router told them
    moved = [CABLES[fault.cable] for fault in changed if fault.kind == PULLED.name]
    yield from _plug_commands(moved, after)


def _queue_commands(cable: LabCable, towards: str, planted: Amounts) -> Iterator[str]:
    amounts = {
        KINDS[fault.kind]: amount
        for fault, amount in planted.items()
        if (fault.cable, fault.towards) == (cable.name, towards)
    }
    netem = [kind.netem.format(amount) for kind, amount in amounts.items() if kind.netem]
    return queue_commands(cable.sender(towards), amounts.get(SLOW), netem, amounts.get(PRIORITY))


def _plug_commands(moved: list[LabCable], planted: Amounts) -> Iterator[str]:
    pulled = {fault.cable for fault in planted if fault.kind == PULLED.name}
    for cable in moved:
        # Of an uplink, this is the leaf's end. A spine would forget its route if its own end went down.
        end = cable.switch_ends[0]
        yield f"{end.command('ip')} link set {end.link} {'down' if cable.name in pulled else 'up'}"
        for end in cable.ends:
            yield from _wait_commands(end, is_up=cable.name not in pulled)
    if any(cable in UPLINKS.values() for cable in moved):
        yield from network.leaf_routes(pulled)
    # LLDP may never get through a cable that has another fault.
    spoiled = {fault.cable for fault in planted}
    if repaired := [cable for cable in moved if cable.is_routed and cable.name not in spoiled]:
        yield network.meet_neighbours(repaired)


def _wait_commands(end: LabCableEnd, *, is_up: bool) -> Iterator[str]:
    """The kernel passes a change of carrier on to a device or a bridge up to a second later."""
    state = "UP" if is_up else "[A-Z]*DOWN"
    yield f"until {end.command('ip')} link show {end.link} | grep -q 'state {state}'; do sleep 0.1; done"
    if end.device:
        # The device does not exist until its host is started.
        path, state = f"/sys/class/infiniband/{end.device}/ports/1/state", "ACTIVE" if is_up else "DOWN"
        yield f"while [ -e {path} ] && ! grep -q {state} {path}; do sleep 0.1; done"
