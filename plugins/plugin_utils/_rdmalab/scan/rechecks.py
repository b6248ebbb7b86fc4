"""Which pairs to test alone, so that each suspect is either confirmed or cleared."""

from __future__ import annotations

from collections import Counter, defaultdict

from .links import ScanPath
from .rounds import Pair, ScanHosts
from .suspects import Diagnosis, Suspect

_CONTROLS = 2


def pairs_to_recheck(diagnosis: Diagnosis, field: ScanHosts) -> list[Pair]:
    """In the payload's direction, the most important first. A pair may appear twice."""
    wanted: Counter[Pair] = Counter()
    for suspect in diagnosis.suspects:
        if suspect.verdict == "open":
            # A trial covers every rail, so suspects on the same hosts share theirs.
            wanted |= Counter(
                _for_path(suspect, diagnosis, field) if suspect.kind == "path" else _for_cause(suspect)
            )
    return [*_controls(diagnosis), *wanted.elements()] if wanted else []


def _for_cause(suspect: Suspect) -> list[Pair]:
    """Two readings with different partners, and a third if those disagree."""
    taken = sum(len(link.alone) for link in suspect.witnesses)
    untried_first = sorted(suspect.witnesses, key=lambda link: len(link.alone))
    pairs = list(dict.fromkeys(link.hosts for link in untried_first))
    return (pairs * 2)[: max(1, 2 - taken)]


def _for_path(suspect: Suspect, diagnosis: Diagnosis, field: ScanHosts) -> list[Pair]:
    """Most slow paths are noise, so the first retest is a single trial."""
    link = suspect.witnesses[0]
    if not link.alone:
        return [link.hosts]
    sender, receiver = link.hosts
    pairs = [link.hosts]
    if link.from_ not in diagnosis.good_senders:
        pairs += [(sender, other) for other in _new_partner(sender, link, diagnosis, field)]
    if link.to not in diagnosis.good_receivers:
        pairs += [(other, receiver) for other in _new_partner(receiver, link, diagnosis, field)]
    return pairs


def _new_partner(host: str, link: ScanPath, diagnosis: Diagnosis, field: ScanHosts) -> list[str]:
    """At most one host that is known to be good on the link's rail, from the same rack if possible."""
    good = diagnosis.good_senders & diagnosis.good_receivers
    known = {end.host for end in good if end.rail == link.from_.rail}
    choices = [
        other
        for other in field.racks
        if other in known and other not in link.hosts and field.allows(host, other)
    ]
    return sorted(choices, key=lambda other: field.racks[other] != field.racks[host])[:1]


def _controls(diagnosis: Diagnosis) -> list[Pair]:
    """Healthy pairs, to show what a lone pair gets: on shared CPUs or uplinks, more than in a round."""
    by_pair: dict[Pair, list[ScanPath]] = defaultdict(list)
    for link in diagnosis.links:
        if link.is_control:
            by_pair[link.hosts].append(link)
    done = sum(1 for links in by_pair.values() if links[0].alone)
    fresh = sorted(
        (pair for pair in by_pair if not by_pair[pair][0].alone), key=lambda pair: -len(by_pair[pair])
    )
    return fresh[: max(0, _CONTROLS - done)]
