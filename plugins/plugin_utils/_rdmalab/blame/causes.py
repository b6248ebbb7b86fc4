"""Groups suspects into causes: the two directions of a place are one, and so are the rails of a path."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from ..model.topology import Link
from .crossings import CrossingKind
from .scan_readings import Reading
from .survey import Survey
from .weighing import REPEATS, Suspect


@dataclass(frozen=True)
class Cause:
    kind: CrossingKind  # A suspect that cannot be told from the path through it is reported as that path.
    proven: bool
    suspects: Sequence[Suspect]
    links: Sequence[Link] = ()  # For a `link`: each that explains the readings, in the direction that is bad.

    @property
    def shorts(self) -> list[Reading]:
        return [reading for suspect in self.suspects for reading in suspect.shorts]

    @property
    def readings(self) -> list[Reading]:
        return [reading for suspect in self.suspects for reading in suspect.readings]

    @property
    def telling(self) -> list[Reading]:
        """The short readings that other flows can have slowed least."""
        return [one for one in self.shorts if one.step.is_undisturbed] or self.shorts

    @property
    def has_a_side(self) -> bool:
        """Whether it lies at one end of its flows, so that it is either their sender or their receiver."""
        if self.kind == "uplink":
            return not self.suspects[0].rivals
        return self.kind in ("port", "shared", "ports", "host")

    @property
    def by_latency(self) -> bool:
        return self.suspects[0].by_latency

    @property
    def cpu_limited(self) -> bool:
        telling = self.telling
        return not self.by_latency and 2 * sum(one.cpu_limited and one.gbps > 0 for one in telling) > len(
            telling
        )

    @property
    def cables(self) -> list[Link]:
        """One direction of each of `links`."""
        return [link for place, link in enumerate(self.links) if link.reverse not in self.links[:place]]


def group_causes(survey: Survey, suspects: Sequence[Suspect]) -> list[Cause]:
    groups: dict[tuple[CrossingKind, bool, Hashable], list[Suspect]] = defaultdict(list)
    for suspect in suspects:
        kind = _kind(suspect)
        groups[kind, suspect.is_proven, (suspect.by_latency, _identity(survey, kind, suspect))].append(
            suspect
        )
    proven_places = {(kind, identity) for kind, proven, identity in groups if proven}
    causes = [
        Cause(
            kind,
            proven,
            same,
            [link for one in same for link in _links(survey, one)] if kind == "link" else (),
        )
        for (kind, proven, identity), same in groups.items()
        if proven or (kind, identity) not in proven_places
    ]
    return _join_directions(causes)


def _join_directions(causes: Sequence[Cause]) -> list[Cause]:
    """A cable that is certainly bad one way also explains the other way, where that has several candidates."""
    certain = {
        one.links[0].reverse: place for place, one in enumerate(causes) if one.proven and len(one.links) == 1
    }
    joined = dict(enumerate(causes))
    for place, cause in enumerate(causes):
        back = next((link for link in cause.links if link in certain), None)
        if back and len(cause.cables) > 1:
            first = joined[certain[back]]
            links = list(dict.fromkeys([*first.links, back]))
            joined[certain[back]] = Cause("link", True, [*first.suspects, *joined.pop(place).suspects], links)
    return list(joined.values())


def _kind(suspect: Suspect) -> CrossingKind:
    place = suspect.place
    if place.is_wide or place.kind == "path":
        return place.kind
    places = [place, *(rival.place for rival in suspect.rivals)]
    if any(one.link for one in places):
        # Flows over one route may all be slow because the route is not the one that was predicted.
        return "link" if suspect.partners >= REPEATS else "path"
    return place.kind if suspect.partners > 1 else "path"


def _identity(survey: Survey, kind: CrossingKind, suspect: Suspect) -> Hashable:
    if kind == "path":
        return frozenset(suspect.shorts[0].hosts)
    if kind == "link":
        return frozenset(frozenset((link.from_, link.to)) for link in _links(survey, suspect))
    place = suspect.place
    return place.ports, place.rail, frozenset([place.rack, *(rival.place.rack for rival in suspect.rivals)])


def _links(survey: Survey, suspect: Suspect) -> list[Link]:
    """The suspect's cable and its rivals', in the order of the route. A port stands for its own cable."""
    fabric, links = survey.routing.fabric, []
    places = {suspect.place, *(rival.place for rival in suspect.rivals)}
    for place in (one for one in suspect.proof[0].places if one in places):
        if place.link:
            links.append(place.link)
        elif fabric and (own := fabric.host_link(place.ports[0])):
            links.append(own if place.sends else own.reverse)
    return links
