"""The sign-off: whether a series of runs has tested everything, and left no fault open."""

from __future__ import annotations

import difflib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Optional

from ..errors import RdmalabError
from ..model.findings import Status
from ..model.open_faults import FaultState, PhysicalPart, Repair
from .digest import Digest, RunSummary, UnreadRun
from .ledger import Episode, Ledger, in_order
from .repairs import note_of, repair_list, state_of
from .stocktaking import FabricCoverage, InventoryPort, Stocktaking

FORMAT = 1
_DEAD = ("down", "missing", "lost")
_STATES = ("open", "accepted", "cleared")


@dataclass(frozen=True)
class SignedRun:
    name: str
    run_dir: str
    status: Literal[Status, "damaged"]
    benchmark: str = ""
    started_at: Optional[float] = None
    ended_at: Optional[float] = None
    user: Optional[str] = None
    version: str = ""
    hosts: int = 0
    standard: tuple[str, ...] = ()
    sha256: Optional[str] = None  # Of its results.json.
    problem: Optional[str] = None


@dataclass(frozen=True)
class SignedFault:
    id: str
    state: FaultState
    symptom: str
    message: str
    action: str = ""
    part: PhysicalPart = field(default_factory=PhysicalPart)
    seen_in: tuple[str, ...] = ()
    cleared_in: Optional[str] = None
    note: str = ""  # Why it is open, how it was cleared, or the reason for which it was accepted.
    came_back: int = 0
    earlier: tuple[str, ...] = ()  # How it was cleared each time before it came back.


@dataclass(frozen=True)
class SignOff:
    """sign-off.json."""

    format: int
    status: Literal["passed", "failed"]
    made_at: float
    user: str
    version: str
    runs: tuple[SignedRun, ...]
    faults: tuple[SignedFault, ...]
    coverage: FabricCoverage
    repairs: tuple[Repair, ...]
    inventory: tuple[InventoryPort, ...]


@dataclass(frozen=True)
class SignOffRequest:
    made_at: float
    user: str
    version: str
    accepted: Mapping[str, str]  # A reason for each id.
    hosts: Sequence[str] = ()  # They must have been tested, whether or not any run has heard of them.
    burn_in_s: float = 0


def sign_off(runs: Sequence[Digest], unread: Sequence[UnreadRun], request: SignOffRequest) -> SignOff:
    ledger, stock, accepted = Ledger(), Stocktaking(), request.accepted
    ordered = in_order(runs)
    for run in ordered:
        held = run.held()
        ledger.add(held)
        if not run.summary.is_comparison:
            stock.add(run.summary, held.sight())
    stock.expect(request.hosts)
    excused = [
        one.sighting.standards[0]
        for id_, one in ledger.open.items()
        if id_ in accepted and one.finding.symptom in _DEAD
    ]
    coverage = stock.coverage(accepted, excused, request.burn_in_s)
    damaged = [
        *unread,
        *(
            UnreadRun(one.name, one.run_dir, one.problem)
            for one in (run.summary for run in ordered)
            if one.problem
        ),
    ]
    faults = [
        *(_damage(one, accepted) for one in damaged),
        *_faults(ledger.episodes, accepted),
    ]
    _refuse_unknown(accepted, [one.id for one in faults] + [one.id for one in coverage.untested])
    is_open = any(one.state == "open" for one in faults) or any(
        one.state == "open" for one in coverage.untested
    )
    return SignOff(
        FORMAT,
        "failed" if is_open or not coverage.ports_tested else "passed",
        request.made_at,
        request.user,
        request.version,
        (
            *(_run(one.summary) for one in ordered),
            *(SignedRun(one.name, one.run_dir, "damaged", problem=one.problem) for one in unread),
        ),
        tuple(sorted(faults, key=lambda one: _STATES.index(one.state))),
        coverage,
        repair_list(ledger.episodes, accepted),
        stock.inventory(),
    )


def _run(run: RunSummary) -> SignedRun:
    return SignedRun(
        run.name,
        run.run_dir,
        "damaged" if run.problem else run.status,
        run.benchmark,
        run.started_at,
        run.ended_at,
        run.user,
        run.version,
        run.host_count,
        run.standard,
        run.sha256,
        run.problem,
    )


def _faults(episodes: Sequence[Episode], accepted: Mapping[str, str]) -> list[SignedFault]:
    """One for each id, in the state of its latest episode."""
    by_id: dict[str, list[Episode]] = {}
    for episode in episodes:
        by_id.setdefault(episode.finding.id, []).append(episode)
    return [_fault(same[-1], same[:-1], accepted) for same in by_id.values()]


def _fault(episode: Episode, earlier: Sequence[Episode], accepted: Mapping[str, str]) -> SignedFault:
    finding = episode.finding
    return SignedFault(
        finding.id,
        state_of(episode, accepted),
        finding.symptom,
        finding.message,
        finding.action,
        episode.sighting.part,
        tuple(run.name for one in (*earlier, episode) for run in one.seen_in),
        episode.cleared_in.name if episode.cleared_in else None,
        note_of(episode, accepted),
        episode.came_back,
        tuple(note_of(one, accepted) for one in earlier),
    )


def _damage(run: UnreadRun, accepted: Mapping[str, str]) -> SignedFault:
    """It is a fault, because it may have held one."""
    id_ = f"damaged:{run.name}"
    message = f"The run {run.name} is not whole, so it may hide a fault: {run.problem}"
    action = "Make its results again with the report playbook, or restore it from a backup."
    state: FaultState = "accepted" if id_ in accepted else "open"
    return SignedFault(
        id_, state, "damaged_run", message, action, seen_in=(run.name,), note=accepted.get(id_, "")
    )


def _refuse_unknown(accepted: Mapping[str, str], ids: Sequence[str]) -> None:
    known = set(ids)
    for id_ in accepted:
        # What was untested may have been tested since.
        if id_ not in known and not id_.startswith(("untested:", "damaged:")):
            close = difflib.get_close_matches(id_, known, n=1)
            advice = f"Did you mean {close[0]}?" if close else "Copy the id from repairs.csv."
            raise RdmalabError(f"rdmalab_accept: no run has found a fault with the id {id_}. {advice}")
