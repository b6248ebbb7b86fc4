"""The second witness: what each cable's own ends said, as faults, as `cables` in the results, and as coverage."""

from __future__ import annotations

import dataclasses
import functools
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Optional

from ..blame.link_signals import link_faults, place_of, unread_faults
from ..blame.scan_remarks import ScanGap
from ..blame.siblings import beside_tenants, sibling_faults
from ..blame.uplink_outages import CountedFlap
from ..fabric.locator import Locator
from ..fabric.signals.ends import LinkEndRecord, bare_ends, link_ends
from ..fabric.signals.load import FabricLoad
from ..fabric.signals.margins import judge_rises, provable_ber
from ..fabric.signals.rises import ERROR_SIGNALS
from ..model.cables import CableEnd, CableResult
from ..model.faults import Fault
from ..model.fleet import Endpoint
from ..model.link_limits import LinkMeasure
from ..model.link_readings import EndReading, LinkReadings
from ..model.link_signals import LinkTally, signal_of
from ..model.record import RunRecord
from ..model.results import CounterChange, ExperimentResult
from ..model.sign_off import Coverage
from ..model.topology import Link, LinkEnd
from .scans import MeasuredExperiment

# The headers of a message and of its acknowledgement, at most.
_OVERHEAD_BYTES = 256
_LONGEST_SWEEP_S = 600  # A reading is dated by its start, and the last switch answers later.

# For each rail, in both directions: the payload that was measured, and all that it can have moved, if that is known.
BytesMoved = tuple[Mapping[Endpoint, int], Optional[Mapping[Endpoint, float]]]


class Cables:
    def __init__(
        self, record: RunRecord, readings: LinkReadings, moved: BytesMoved, locator: Locator
    ) -> None:
        run, fabric = record.run, locator.fabric
        least, most = moved
        self._records = link_ends(
            readings,
            locator.fleet,
            fabric,
            run.link_limits,
            record.ended_at and record.ended_at - run.started_at,
            {} if run.resumed_from else least,  # Some of its flows ran before the first reading.
        )
        self._locator, self._loaded = locator, {}
        self.load = FabricLoad(fabric, self._records, most) if fabric and self._records else None
        lost = {failure.host for failure in record.absent}
        self.faults: list[Fault] = [
            fault
            for fault in link_faults(self._records, self._is_needed, locator)
            # A host's links go down when it reboots, and that it was lost is a fault already.
            if not (
                fault.symptom == "flapping" and fault.place.kind == "port" and lost.issuperset(fault.hosts)
            )
        ]
        if self.load and least:
            condemned = (
                one.place for one in self.faults if one.severity == "error" and one.place.kind == "cable"
            )
            known_bad = {end for place in condemned for link in place.links for end in (link.from_, link.to)}
            self.faults += sibling_faults(self.load, known_bad, locator)
            self._loaded = self.load.loaded_links()
        self.faults += unread_faults(self._records, readings)
        self._limits, self._started_at = run.link_limits, run.started_at

    def add_followers(self, tallies: Mapping[Endpoint, LinkTally], changes: Iterable[CounterChange]) -> None:
        """What the followers counted on their own ports. Its faults come from blame/link_errors.py."""
        tallies = {end: its for end, its in tallies.items() if not ERROR_SIGNALS.isdisjoint(its.counts)}
        if tallies and not self._records:
            known = bare_ends(self._locator.fleet, self._locator.fabric)
            self._records = {end: record for end, record in known.items() if record.endpoint}
        doubts = {
            Endpoint(one.host, one.rail): one.state
            for one in changes
            if one.state != "counted" and signal_of(one.counter) in ERROR_SIGNALS
        }
        margins = judge_rises(tallies, self._limits)
        for record in self._records.values():
            end = record.endpoint
            if end and record.end.host and end in tallies and not record.rise:
                tally = tallies[end]
                record.state = doubts.get(end, "watched")
                record.rise, record.seconds, record.bits = tally.counts, tally.seconds, tally.bits
                record.margins += margins[end]
                record.readings.append(EndReading(end.host, record.end.port, "kernel", gbps=tally.gbps))

    @functools.cached_property
    def results(self) -> tuple[CableResult, ...]:
        return tuple(self._results())

    def reconsidered(self, scan: MeasuredExperiment) -> MeasuredExperiment:
        """A scan with its faults as they stand once the switches have spoken."""
        if not (self.load and self._loaded):
            return scan
        # The scan could not tell which links it had loaded, and now that is known.
        faults = (one for one in scan.faults if not _is_unreached(one, self._loaded))
        return scan._replace(faults=[beside_tenants(one, self.load) for one in faults])

    def flaps(self) -> Iterator[CountedFlap]:
        """Those of the run, on links between switches."""
        for record in self._records.values():
            if not (record.end.switch and record.far and record.far.switch):
                continue
            counted = [
                one for one in record.margins if one.measure == "flaps" and one.count and not one.since_boot
            ]
            spans_s = [one.between_s for one in counted if one.between_s]
            spans_s += ((-math.inf, 0) for one in counted if one.before_resuming)
            for from_s, to_s in spans_s or [(0, math.inf)] if counted else ():
                latest = self._started_at + to_s + _LONGEST_SWEEP_S
                yield CountedFlap(Link(record.end, record.far), self._started_at + from_s, latest)

    def covering(self, coverage: Coverage, is_scan: bool) -> Coverage:
        """Where the counters can tell whether a link carried our load, that overrules what the routes predicted."""
        untested = dict.fromkeys(coverage.untested_links)
        planned = coverage.switch_links_planned
        if self._loaded and not planned and is_scan:
            # No route was known, so the links to test are all those between the run's leaves.
            links = [link for link in self._links_in_use() if self._loaded.get(link) or self._is_needed(link)]
            planned, untested = len(links), dict.fromkeys(links)
        untested = {link: None for link in untested if not self._loaded.get(link)}
        return dataclasses.replace(
            coverage,
            switch_links_planned=planned,
            switch_links_tested=planned - len(untested),
            untested_links=tuple(untested),
            switch_links_counted=sum(self._loaded.values()),
            cables_known=len(self.results),
            cables_watched=sum(one.is_watched for one in self.results),
        )

    def provable_ber(self) -> float | None:
        """What every end that was watched is proven to be under, if it counted no error."""
        bits = [one.bits for one in self._records.values() if one.state == "watched" and one.bits]
        return provable_ber(min(bits)) if bits else None

    def _links_in_use(self) -> Iterator[Link]:
        return (link for group in (self.load.siblings if self.load else ()) for link in group.links)

    def _is_needed(self, link: Link) -> bool:
        load = self.load
        return bool(
            load and load.wiring.would_carry(str(link.from_.switch), str(link.to.switch), load.leaves)
        )

    def _results(self) -> Iterator[CableResult]:
        done: set[LinkEnd] = set()
        for record in self._records.values():
            far = self._records.get(record.far) if record.far else None
            # The cables of other people's hosts are no part of this run.
            if record.end in done or not (record.endpoint or far):
                continue
            ends = (record, far) if far and far.far == record.end else (record,)
            done.update(one.end for one in ends)
            links = [Link(one.end, one.far) for one in ends if one.far]
            loaded = [self._loaded[link] for link in links if link in self._loaded]
            place = place_of(record, self._locator)
            yield CableResult(place.id, tuple(map(_end, ends)), all(loaded) if loaded[1:] else None)


def _is_unreached(fault: Fault, loaded: Mapping[Link, bool]) -> bool:
    gap = fault.evidence
    return isinstance(gap, ScanGap) and gap.why == "links_unreached" and all(map(loaded.get, gap.links))


def bytes_moved(experiments: Sequence[ExperimentResult]) -> BytesMoved:
    least: Counter[Endpoint] = Counter()
    most: dict[Endpoint, float] = defaultdict(float)
    for entry in (entry for one in experiments if one.transport == "verbs" for entry in one.traffic):
        unmeasured_s = sum(entry.parameters.get(key) or 0 for key in ("warmup_s", "cooldown_s"))
        for flow in (*entry.flows, *entry.rechecks):
            # Traffic between two ports of one host may never leave its card.
            if flow.bytes and flow.measured_s and flow.from_ != flow.to:
                # Its window of operations is still in flight when the time is up.
                in_flight = (entry.parameters.get("outstanding") or 0) / (flow.ops or 1)
                wire_bytes = flow.bytes + _OVERHEAD_BYTES * (flow.ops or 0)
                for end in flow.ends:
                    least[end] += flow.bytes
                    most[end] += wire_bytes * (1 + in_flight + unmeasured_s / flow.measured_s)
            if flow.errors or not flow.bytes:
                most.update(dict.fromkeys(flow.ends, math.inf))
    # After each lost packet a card sends its whole window again, which has no bound.
    losses = (change for one in experiments for change in one.counters if change.points_to == "loss")
    most.update((Endpoint(change.host, change.rail), math.inf) for change in losses if change.change)
    # A trial that broke, or that ran on tcp, has moved bytes that are not counted here.
    is_whole = not any(one.partial or one.failures or one.transport == "tcp" for one in experiments)
    return least, most if is_whole else None


def _end(record: LinkEndRecord) -> CableEnd:
    def said(field: str) -> float | str | None:
        for reading in record.readings:
            if (value := getattr(reading, field)) is not None:
                return value  # type: ignore[no-any-return]
        return None

    # What the run itself saw comes before the totals.
    whole = (one for one in record.margins if not (one.between_s or one.before_resuming))
    margins = {one.measure: one for one in sorted(whole, key=lambda one: (not one.since_boot, one.used))}

    def rate(measure: LinkMeasure) -> float | None:
        return margins[measure].value if measure in margins else None

    def count(*measures: LinkMeasure) -> int | None:
        return max((margins[one].count or 0 for one in measures if one in margins), default=None)

    thinnest = max(record.margins, key=lambda one: one.rank, default=None)
    return CableEnd(
        record.end.port,
        record.end.switch,
        record.end.host,
        record.state,
        raw_ber=rate("raw_ber"),
        effective_ber=rate("effective_ber"),
        errors=count("symbol_ber", "damaged_packets"),
        flaps=count("flaps"),
        sent_bytes=record.rise.get("sent_bytes"),
        received_bytes=record.rise.get("received_bytes"),
        watched_s=record.seconds and round(record.seconds, 1),
        margin=thinnest if thinnest and thinnest.used else None,
        **{field: said(field) for field in ("gbps", "supported_gbps", "light_dbm", "serial")},  # type: ignore[arg-type]
    )
