"""Puts the flows that a scan wants into steps."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from ..blame.crossings import Transfer
from ..blame.survey import Survey
from ..model.fleet import Endpoint

# Flows that must run together: those of one pair of hosts, or those that fill a switch link.
Batch = tuple[Transfer, ...]


@dataclass(eq=False)
class PlannedStep:
    """Flows to run at the same time. A host has one partner in a step, and sends or receives unless it is `duplex`."""

    transfers: list[Transfer] = field(default_factory=list)
    purpose: Literal["scan", "recheck", "trace"] = "recheck"
    duration_s: float | None = None  # None: the scan's own.
    host_memory: bool = False  # Whatever memory the scan uses.
    load: Literal["fill", "duplex"] | None = None
    one_team: bool = False  # Its hosts have several partners, and so all run in one trial.
    is_awaited: bool = True  # Whether the next step depends on its outcomes.
    suspects: int = 0  # This and the next are as in Trial.
    steps_after: int = 0
    _pairs: dict[str, tuple[str, str]] = field(default_factory=dict)
    _rails: dict[str, list[int]] = field(default_factory=dict)

    def copy(self) -> PlannedStep:
        rails = {host: [*its] for host, its in self._rails.items()}
        return replace(self, transfers=[*self.transfers], _pairs=dict(self._pairs), _rails=rails)

    def is_busy(self, host: str) -> bool:
        return host in self._pairs

    def has_room_for(self, transfer: Transfer, survey: Survey) -> bool:
        pair = (transfer.from_.host, transfer.to.host)
        for end in (transfer.from_, transfer.to):
            rails = self._rails.get(end.host)
            if rails and (
                self._pairs[end.host] != pair or end.rail in rails or end.rail not in survey.turn_of(rails[0])
            ):
                return False
        return True

    def add(self, transfers: Iterable[Transfer]) -> PlannedStep:
        for transfer in transfers:
            self.transfers.append(transfer)
            for end in (transfer.from_, transfer.to):
                self._pairs[end.host] = (transfer.from_.host, transfer.to.host)
                self._rails.setdefault(end.host, []).append(end.rail)
        return self


def on_rails(sender: str, receiver: str, rails: Iterable[int], survey: Survey) -> Batch:
    """A flow between two hosts on each of these rails where both have a working port."""
    flows = (Transfer(Endpoint(sender, rail), Endpoint(receiver, rail)) for rail in rails)
    return tuple(flow for flow in flows if {flow.from_, flow.to} <= survey.capacities.ports.keys())


def quiet_steps(batches: Iterable[Batch], survey: Survey) -> list[PlannedStep]:
    """Steps in which nothing can slow a batch. One of several flows has a step to itself."""
    steps: list[PlannedStep] = []
    for batch in batches:
        roomy = (step for step in steps if survey.is_quiet([one[:2] for one in (*step.transfers, *batch)]))
        step = next(roomy, None)
        if step is None:
            steps.append(step := PlannedStep())
        step.add(batch)
    return steps


def thinned_steps(
    batches: Sequence[Batch], most_flows: int, most_steps: int, survey: Survey, *, apart: bool
) -> list[PlannedStep]:
    """Steps of at most so many flows, which collide less than a round's. Batches that do not fit are left out.

    With `apart`, two hosts run one batch at a time. On fixed routes, their own rails may collide in every step.
    """
    by_pair: dict[object, list[Transfer]] = {}
    for batch in batches:
        first = batch[0]
        key = (
            first.from_.host,
            first.to.host,
            batch if apart else survey.turn_of(first.from_.rail),
            first.to.rail - first.from_.rail,
        )
        by_pair.setdefault(key, []).extend(batch)
    steps: list[PlannedStep] = []
    unfilled: list[PlannedStep] = []
    for transfers in by_pair.values():
        distinct = list({transfer.from_.rail: transfer for transfer in transfers}.values())
        sender, receiver = distinct[0].from_.host, distinct[0].to.host
        step = next((one for one in unfilled if not (one.is_busy(sender) or one.is_busy(receiver))), None)
        if step is None:
            if len(steps) >= most_steps:
                continue
            steps.append(step := PlannedStep())
            unfilled.append(step)
        if len(step.add(distinct).transfers) >= most_flows:
            unfilled.remove(step)
    return steps
