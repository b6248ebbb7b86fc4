"""The repair list: a row for each place with a fault, in the order in which a person walks the room."""

from __future__ import annotations

import dataclasses
import typing
from collections.abc import Iterable, Mapping

from ..findings.actions import actions_for
from ..model.open_faults import FaultState, Repair
from ..model.results import Results
from .digest import Digest
from .ledger import Episode, follow
from .parts import part_id, room_order

_STATES = typing.get_args(FaultState)


def repair_list(episodes: Iterable[Episode], accepted: Mapping[str, str]) -> tuple[Repair, ...]:
    """`accepted` gives a reason for each id. A place with an open fault is open, whatever else it has had."""
    by_place: dict[str, list[Episode]] = {}
    for episode in episodes:
        by_place.setdefault(part_id(episode.finding), []).append(episode)
    return tuple(sorted((_row(same, accepted) for same in by_place.values()), key=_walking_order))


def state_of(episode: Episode, accepted: Mapping[str, str]) -> FaultState:
    return "cleared" if episode.cleared_in else "accepted" if episode.finding.id in accepted else "open"


def _walking_order(repair: Repair) -> tuple[object, ...]:
    """What is open comes first, and what is in no one part last."""
    end = repair.part.a
    return (_STATES.index(repair.state), end is None, room_order(end) if end else (), repair.id)


def _row(episodes: list[Episode], accepted: Mapping[str, str]) -> Repair:
    state = min((state_of(one, accepted) for one in episodes), key=_STATES.index)
    same = [one for one in episodes if state_of(one, accepted) == state]
    first = max(same, key=lambda one: (one.finding.severity == "error", one.seen_in[-1].over_at))
    finding = first.finding
    actions = actions_for(finding.place.kind, finding.symptom)
    return Repair(
        finding.id,
        state,
        finding.symptom,
        finding.action,
        # What a suspect needs first is another test.
        actions.first
        if finding.certainty == "suspected" and actions.first != finding.action
        else actions.next,
        finding.message,
        first.sighting.part,
        first.seen_in[0].name,
        len(first.seen_in),
        note_of(first, accepted),
        suspected=finding.severity != "error",
        came_back=first.came_back,
        other_ids=tuple(sorted({one.finding.id for one in same} - {finding.id})),
        bad_hosts=tuple(dict.fromkeys(host for one in same for host in one.sighting.bad_hosts)),
    )


def note_of(episode: Episode, accepted: Mapping[str, str]) -> str:
    if episode.cleared_in:
        return f"{episode.cleared_in.name} cleared it. {episode.note}"
    return accepted.get(episode.finding.id, episode.note)


def with_repairs(results: Results, own: Digest, others: Iterable[Digest], damaged: Iterable[str]) -> Results:
    """`results`, with all that is open among these runs, and what its own run has cleared."""
    ledger = follow([*others, own])
    shown = [one for one in ledger.episodes if one.cleared_in in (None, own.summary)]
    return dataclasses.replace(
        results, repairs=repair_list(shown, {}), open_faults=len(ledger.open), damaged_runs=tuple(damaged)
    )
