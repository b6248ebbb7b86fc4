"""What to run next, so that each suspect is cleared or confirmed.

Rechecks come in waves, with a fresh diagnosis between them. A wave has one flow for each suspect, and one for each
of its rivals. Weak suspects, of which collisions make thousands, run side by side at a load that falls with each
try. Strong ones run where nothing can slow them, beside healthy flows that show what such a flow should get.
"""

from __future__ import annotations

import itertools
import math
import random
import statistics
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence

from ..blame.bursts_of_loss import bursts, is_settled
from ..blame.crossings import Crossing, Transfer
from ..blame.diagnosis import Diagnosis, diagnose
from ..blame.gaps import masked_ports, ports_behind_small_uplinks, underloaded_ports
from ..blame.grading import Grading
from ..blame.scan_readings import Reading
from ..blame.survey import Survey
from ..blame.weighing import REPEATS, Suspect
from ..model.fleet import Endpoint
from .fast_links import can_carry, filling_flows
from .packing import Batch, PlannedStep, on_rails, quiet_steps, thinned_steps
from .tracing import suspect_tracing_steps
from .watches import WATCH_S

_MOST_WAVES = 48
_MOST_TRIES = 14  # For one place.
_MOST_CONFIRMED_PATHS = 32  # So many have one cause, and confirming more would not help to find it.
_FEW_QUIET_STEPS = 4  # Suspects that fit in these are not worth thinning out first.
_CONTROLS, _CONTROLS_WITHOUT_RATES = 4, 12
_MOST_LOSS_WATCHES = 10
_WATCHES_FOR_A_PLACE = 5
_RUNS_OF_A_WITNESS = 2
_CHOICES = 24  # How many partners, or flows over a link, are considered.


def most_recheck_steps(survey: Survey) -> int:
    return 128 + 2 * len(survey.hosts.racks) + 6 * sum(not step.is_recheck for step in survey.steps)


class Rechecks:
    def __init__(self, survey: Survey, grading: Grading, draw: random.Random) -> None:
        self._survey = survey
        self._grading = grading
        self._draw = draw
        self._steps_left = most_recheck_steps(survey)
        self._round_flows = max((len(step.readings) for step in survey.steps), default=0)
        self._tries: Counter[Crossing] = Counter()
        self._runs: Counter[Transfer] = Counter()  # Of rechecks.
        self._controls: Counter[int] = Counter()  # By how many flows they had.
        self._suspected: Collection[Crossing] = ()
        self._mates = {host: mates for mates in survey.hosts.by_rack() for host in mates}
        self._by_rail: dict[int, list[Endpoint]] = {}
        for end in survey.capacities.ports:
            self._by_rail.setdefault(end.rail, []).append(end)
        self._traced = False
        self.diagnosis, self._diagnosed_steps = diagnose(survey, grading), len(survey.steps)

    def steps(self) -> Iterator[PlannedStep]:
        """The caller adds each step's outcomes to the survey before it asks for the next."""
        for _ in range(_MOST_WAVES):
            if self._diagnosed_steps < len(self._survey.steps):
                self.diagnosis, self._diagnosed_steps = (
                    diagnose(self._survey, self._grading),
                    len(self._survey.steps),
                )
            self._suspected = self.diagnosis.places
            links = [place.link for place in self._suspected if place.link]
            if links and self._survey.routing.by_traces and not self._traced:
                self._traced = True
                yield from suspect_tracing_steps(self._survey, links, self._draw)
            wave = self._wave(self.diagnosis)[: self._steps_left]
            if not wave:
                return
            self._steps_left -= len(wave)
            suspects = max(1, len(self.diagnosis.suspects))
            for done, step in enumerate(wave, 1):
                step.suspects, step.steps_after = suspects, len(wave) - done
                self._runs.update(step.transfers)
                yield step

    def _partner_flow(self, end: Endpoint, sends: bool) -> Transfer | None:
        """A flow between this port and the partner that will tell most about it."""
        survey, on_rail = self._survey, self._by_rail[end.rail]
        mates = [Endpoint(host, end.rail) for host in self._mates[end.host] if survey.hosts.racks[host]]
        met = [one.to if sends else one.from_ for one in survey.through[survey.port(end, sends)][-_CHOICES:]]
        choices = [
            other
            for other in (
                *survey.routing.leaf_mates(end),
                *mates[:_CHOICES],
                *met,
                *self._draw.sample(on_rail, min(len(on_rail), _CHOICES)),
            )
            # A subnet's ports all reach each other. On Ethernet, each rail may be a network of its own.
            if other in survey.capacities.ports and (other.rail == end.rail or survey.routing.by_tables)
        ]
        own_gbps = survey.capacities.alone_gbps(end)

        def drawbacks(transfer: Transfer) -> tuple[object, ...]:
            other = transfer.to if sends else transfer.from_
            return (
                self._suspects_on(transfer, besides=end),
                -min(own_gbps, survey.capacities.alone_gbps(other), *self._link_capacities(transfer)),
                other.rail != end.rail,
                self._runs[transfer],
                survey.hosts.racks[other.host] != survey.hosts.racks[end.host],
                self._draw.random(),
            )

        transfers = [
            Transfer(end, other) if sends else Transfer(other, end) for other in dict.fromkeys(choices)
        ]
        return min(filter(self._is_possible, transfers), key=drawbacks, default=None)

    def loss_steps(self) -> Iterator[PlannedStep]:
        """Long flows through each place that a burst of loss may lie in, until only one of them is left."""
        survey, watches = self._survey, Counter[Crossing]()
        for _ in range(_MOST_LOSS_WATCHES):
            found = bursts(survey, self.diagnosis.surely_blamed)
            places = [place for burst in found if not is_settled(burst) for place in burst.places]
            self._suspected = {place for burst in found for place in burst.places}
            step = PlannedStep(duration_s=WATCH_S)
            for place in sorted(places, key=watches.__getitem__):
                flow = self._flow_through(place) if watches[place] < _WATCHES_FOR_A_PLACE else None
                if flow and step.has_room_for(flow, survey):
                    step.add([flow])
                    watches[place] += 1
                    self._runs[flow] += 1
            if not step.transfers:
                return
            yield step

    def _flow_through(self, place: Crossing) -> Transfer | None:
        if place.link:
            return self._flow_over(place)
        if place.bundle is None:
            return self._partner_flow(place.ports[0], place.sends)
        return self._flow_across(place)

    def _flow_across(self, place: Crossing) -> Transfer | None:
        """Over a leaf's or a pod's uplinks, and over as few other uplinks and suspects as will do."""
        assert place.bundle
        survey, below = self._survey, place.bundle.ends
        end = self._draw.choice(sorted(below))
        others = [one for one in self._by_rail[end.rail] if one in survey.bundles and one not in below]
        flows = (
            Transfer(end, one) if place.sends else Transfer(one, end)
            for one in self._draw.sample(others, min(len(others), 4 * _CHOICES))
        )

        def drawbacks(transfer: Transfer) -> tuple[int, int]:
            sides = [survey.side_place(side) for side in survey.sides_between(transfer.from_, transfer.to)]
            return self._suspects_on(transfer) + sum(one in self._suspected for one in sides), len(sides)

        return min(filter(self._is_possible, flows), key=drawbacks, default=None)

    def _wave(self, diagnosis: Diagnosis) -> list[PlannedStep]:
        strong: list[Batch] = []
        weak: list[tuple[int, Batch]] = []
        for suspect in self._unsettled(diagnosis):
            batch = self._batch_for(suspect)
            if batch and not (suspect.is_confirmed and self._runs[batch[0]]):
                self._tries[suspect.place] += 1
                if _is_strong(suspect) or (suspect.place.link and batch[1:]):
                    strong.append(batch)
                else:
                    weak.append((suspect.failed_rechecks, batch))
        for suspect in diagnosis.suspects:
            flow = self._lone_witness(suspect)
            if flow and self._runs[flow] < _RUNS_OF_A_WITNESS and self._is_possible(flow):
                strong.append((flow,))
        for port in (
            *underloaded_ports(self._survey),
            *masked_ports(self._survey, diagnosis),
            *ports_behind_small_uplinks(self._survey, diagnosis),
        ):
            if self._tries[port] < REPEATS and (flow := self._partner_flow(port.ports[0], port.sends)):
                self._tries[port] += 1
                weak.append((self._tries[port] - 1, (flow,)))
        if self._survey.shares_cpus or len(weak) <= _FEW_QUIET_STEPS * len(self._by_rail):
            strong, weak = strong + [batch for _, batch in weak], []
        if strong:
            strong = list(dict.fromkeys([*self._controls_for(strong), *strong]))
        return [*quiet_steps(strong, self._survey), *self._thinned(weak, diagnosis)]

    def _lone_witness(self, suspect: Suspect) -> Transfer | None:
        """The flow to repeat when it alone says that the port is at fault, and not a switch link.

        All the port's other short flows cross that link, so if this one was short by chance, the link is the cause.
        """
        if suspect.place.kind != "port" or not suspect.is_confirmed:
            return None
        crossings = Counter(link for one in suspect.shorts for link in one.route or ())
        for link, count in crossings.items():
            if count == len(suspect.shorts) - 1:
                [spared] = (one for one in suspect.shorts if link not in (one.route or ()))
                return self._survey.routing.transfer_of(spared)
        return None

    def _unsettled(self, diagnosis: Diagnosis) -> Iterator[Suspect]:
        paths = [suspect for suspect in diagnosis.suspects if suspect.place.kind == "path"]
        confirmed = {suspect.shorts[0].hosts for suspect in paths if suspect.is_confirmed}
        # A path that has just been slow alone is finished before the others, and so is one that looks like a fault.
        paths.sort(key=lambda suspect: (-suspect.failed_rechecks, suspect.shorts[0].unevenness))
        repeating = [suspect for suspect in paths if not suspect.is_confirmed and _is_strong(suspect)]
        for suspect in (
            *(one for one in diagnosis.suspects if one.place.kind != "path"),
            *(repeating[:_MOST_CONFIRMED_PATHS] if len(confirmed) < _MOST_CONFIRMED_PATHS else ()),
            *(one for one in paths if not (one.is_confirmed or _is_strong(one))),
        ):
            # A switch link is named only when flows over several routes agree, in case a route is wrong.
            thin = suspect.place.link and suspect.partners_alone < REPEATS
            is_settled = suspect.is_confirmed and not (thin or suspect.rivals)
            for one in () if is_settled else (suspect, *suspect.rivals):
                if self._tries[one.place] < (2 * REPEATS if one.is_confirmed else _MOST_TRIES):
                    yield one

    def _thinned(self, weak: Sequence[tuple[int, Batch]], diagnosis: Diagnosis) -> list[PlannedStep]:
        if not weak:
            return []
        shares = [
            one.gbps / mark.expected_gbps
            for one, mark in diagnosis.marks.items()
            if mark.grade == "short" and mark.expected_gbps
        ]
        # The more the rounds were overloaded, the fewer flows a step may have.
        first_flows = self._round_flows * 0.6 * max(0.2, min(statistics.median(shares or [1]), 0.85))
        steps: list[PlannedStep] = []
        for failed in sorted({failed for failed, _ in weak}, reverse=True):
            batches = [batch for times, batch in weak if times == failed]
            # Flows that are tried for the first time must leave room for the repeats that they will need.
            room = (self._steps_left - len(steps)) * 2 // 3 if failed else self._first_tries_left(len(steps))
            steps += thinned_steps(
                batches, max(1, int(first_flows / 2**failed)), room, self._survey, apart=failed > 0
            )
        return steps

    def _first_tries_left(self, planned: int) -> int:
        return self._steps_left - planned - most_recheck_steps(self._survey) // 3

    def _batch_for(self, suspect: Suspect) -> Batch:
        place = suspect.place
        if place.link and _needs_several_flows(suspect):
            return filling_flows(self._survey, place, self._suspected, self._draw)
        if place.kind == "path":
            flow: Transfer | None = Transfer(place.ports[0], place.ports[1])
        elif place.kind == "link":
            flow = self._flow_over(place)
        elif suspect.by_latency and (near := self._near_flow(place)):
            flow = near
        elif place.bundle:
            flow = self._flow_across(place) or self._likeliest_flow(suspect)
        elif place.ports:
            flow = self._partner_flow(place.ports[self._tries[place] % len(place.ports)], place.sends)
        else:
            flow = self._likeliest_flow(suspect)
        if flow is None or not self._is_possible(flow):
            return ()
        if not place.needs_all_rails:
            return (flow,)
        own = {end.rail for end in place.ports}
        rails = [rail for rail in self._survey.turn_of(flow.from_.rail) if rail in own or not own]
        return on_rails(flow.from_.host, flow.to.host, rails, self._survey)

    def _near_flow(self, port: Crossing) -> Transfer | None:
        """Even with a partner that is suspected too, since a whole leaf may lie at the end of a long fibre."""
        (end,) = port.ports
        flows = (
            Transfer(end, other) if port.sends else Transfer(other, end)
            for other in self._survey.neighbours(end)
        )
        return min(filter(self._is_possible, flows), key=self._runs.__getitem__, default=None)

    def _flow_over(self, place: Crossing) -> Transfer | None:
        assert place.link
        routing = self._survey.routing
        read = {routing.transfer_of(reading) for reading in self._survey.through[place]}
        met = {(one.from_.host, one.to.host) for one in read}

        def drawbacks(transfer: Transfer) -> tuple[object, ...]:
            hosts = (transfer.from_.host, transfer.to.host)
            crosses_rails = transfer.from_.rail != transfer.to.rail
            return (
                self._suspects_on(transfer),
                self._runs[transfer],
                hosts in met,
                transfer in read,
                crosses_rails,
            )

        choices = filter(self._is_possible, routing.transfers_over(place.link, self._draw))
        return min(itertools.islice(choices, 16 * _CHOICES), key=drawbacks, default=None)

    def _likeliest_flow(self, suspect: Suspect) -> Transfer | None:
        """The flow of a wide place that has done best, since one good reading tells more than many short ones."""
        marks = self.diagnosis.marks
        rechecked = Counter(reading.hosts for reading in suspect.readings if reading.step.is_recheck)

        def promise(one: Reading) -> tuple[int, float]:
            return -rechecked[one.hosts], one.gbps / (marks[one].expected_gbps or 1)

        possible = [one for one in suspect.readings if self._survey.broken_off.isdisjoint(one.hosts)]
        best = max(possible, key=promise, default=None)
        return Transfer(best.from_, best.to) if best else None

    def _controls_for(self, batches: Sequence[Batch]) -> Iterator[Batch]:
        """Without a model of capacity, a pair on several rails can be compared only with another such pair."""
        yield from self._control_batches(())
        if not self._grading.by_capacity:
            for batch in {len(batch): batch for batch in batches if len(batch) > 1}.values():
                yield from self._control_batches([one.from_.rail for one in batch])

    def _control_batches(self, rails: Sequence[int]) -> list[Batch]:
        """Flows that did well in their round, and that cross no suspect. With `rails`, their hosts on all of those."""
        at_once = len(rails) or 1
        done = self._controls[at_once]
        if self._grading.by_capacity:
            wanted = min(1, _CONTROLS - done)
        else:
            wanted = min(2 if done else 4, _CONTROLS_WITHOUT_RATES - done)
        if wanted <= 0:
            return []
        healthy = [
            Transfer(reading.from_, reading.to)
            for reading, mark in self.diagnosis.marks.items()
            if mark.grade != "short" and not reading.step.is_recheck
        ]
        choices = filter(self._is_possible, self._draw.sample(healthy, min(len(healthy), _CHOICES)))
        batches = (
            on_rails(one.from_.host, one.to.host, rails, self._survey) if rails else (one,)
            for one in sorted(choices, key=lambda one: (self._suspects_on(one), self._runs[one]))
        )
        chosen = [batch for batch in batches if len(batch) == at_once][:wanted]
        self._controls[at_once] += len(chosen)
        return chosen

    def _is_possible(self, transfer: Transfer) -> bool:
        hosts = (transfer.from_.host, transfer.to.host)
        return self._survey.hosts.allows(*hosts) and self._survey.broken_off.isdisjoint(hosts)

    def _suspects_on(self, transfer: Transfer, besides: Endpoint | None = None) -> int:
        survey = self._survey
        places: list[Crossing] = [*map(survey.link_place, survey.routing.route(transfer) or ())]
        for end, sends in ((transfer.from_, True), (transfer.to, False)):
            if end != besides:
                places += (*survey.capacities.chain(end, sends), survey.group("host", sends, end.host))
        return sum(place in self._suspected for place in places)

    def _link_capacities(self, transfer: Transfer) -> Iterable[float]:
        return (
            self._survey.link_place(link).capacity_gbps for link in self._survey.routing.route(transfer) or ()
        )


def _is_strong(suspect: Suspect) -> bool:
    if suspect.place.kind == "path":
        return bool(suspect.short_alone) or suspect.failed_rechecks >= 3
    few = suspect.place.kind in ("fleet", "rail", "spine")
    return (
        few or bool(suspect.short_alone) or suspect.failed_rechecks >= 2 or suspect.weight >= suspect.needed
    )


def _needs_several_flows(suspect: Suspect) -> bool:
    """Whether a switch link has room for two flows, and one alone does not reliably fall short on it."""
    beside = Counter(one.step for one in suspect.readings)
    lone = [one for one in suspect.readings if beside[one.step] == 1]
    link = suspect.place
    has_room = link.capacity_gbps < math.inf and all(
        can_carry(link, 2 * one.alone_gbps) for one in suspect.shorts
    )
    return has_room and 2 * sum(one in suspect.shorts for one in lone) <= len(lone)
