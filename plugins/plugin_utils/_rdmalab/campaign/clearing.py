"""Whether a run clears a fault. It does only if it could have seen the fault, and did not.

A run could have seen a fault if all of these hold:

- Nothing that it found at the same place, or around it, would have hidden the fault.
- It had the place: the hosts, the ports, and for a cable between switches a topology with that cable.
- Where traffic showed the fault, it sent traffic through the place. For a fault of speed that is the same workload,
  held to the same floor and limits, or to stricter ones. For one that comes and goes it is any as heavy, for as long.

A scan compares ports with each other, so two equally slow hosts look healthy when they are tested alone. That is why
a standard also keeps the rates that the first run expected, and a port that still misses them is still bad.
"""

from __future__ import annotations

import functools
import statistics
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ..model.findings import Finding
from ..model.open_faults import Standard, Workload
from ..model.sign_off import PlanCriteria, RetestOutcome
from ..text import listed, rate, time_span
from .digest import RunSummary
from .parts import part_id
from .sight import Exposure, Sight
from .standards import moved_bytes, run_name, watched_s
from .workloads import is_weaker, takes_another_way

_LEAST_WATCH_SHARE = 0.98  # Two runs of the same length differ by their start and their last operations.
_LEAST_BYTES_SHARE = 0.5  # Another workload is as heavy if it moves this share of the bytes.
_EVERYTHING, _ALL_LINKS = object(), object()  # What a fault with no narrow place may hide.


class Ruling(NamedTuple):
    outcome: RetestOutcome
    words: str


class Examiner:
    """Rules on earlier faults by what one run saw."""

    def __init__(self, run: RunSummary, sight: Sight) -> None:
        self._run, self._sight = run, sight
        self._warnings = frozenset(run.warnings)
        self._links_carried: dict[int, set[int]] = {}
        self._by_part = {part_id(one.finding): one.finding for one in run.sightings}

    def found_again(self, finding: Finding) -> Finding | None:
        """This run's own finding about the same cable or part, whatever its symptom is now."""
        return self._by_part.get(part_id(finding))

    def rule(self, finding: Finding, standard: Standard) -> Ruling:
        if again := self.found_again(finding):
            return Ruling("still_bad", again.message)
        if finding.id in self._warnings:
            return Ruling("not_tested", "This run still has a warning about it.")
        ports = self._ports(standard)
        absent = self._why_absent(standard, ports)
        if not absent and (reason := self._trained_too_low(standard, ports)):
            return Ruling("still_bad", reason)
        hidden = self.why_hidden(standard)
        if reason := absent or self._why_not_judged(standard):
            return Ruling("not_tested", hidden or reason)
        ruling = Ruling("fixed", "The same checks now pass.")
        if standard.workload:
            ruling = self._by_traffic(standard, standard.workload, ports)
        elif self._sight.exposures and standard.hosts:  # A benchmark has only the ports that it uses checked.
            reason = self._why_not_reached(standard, ports, self._sight.exposures)
            ruling = Ruling("not_tested", reason) if reason else ruling
        if hidden:  # A rate that falls short is worth saying, though the other fault may be its cause.
            return Ruling(
                "not_tested", f"{ruling.words} {hidden}" if ruling.outcome == "still_bad" else hidden
            )
        return ruling

    def why_hidden(self, standard: Standard) -> str | None:
        if self._run.problem:
            return f"This run is not whole: {self._run.problem}"
        if self._run.obstacle:
            return self._run.obstacle
        names: list[object] = [_EVERYTHING, *standard.ports, *standard.links, *standard.hosts]
        if standard.links:
            names.append(_ALL_LINKS)
        for name in names:
            for other in self._hiders.get(name, ()):
                # Two bad paths from one port do not hide each other.
                if not (standard.is_path and other.place.kind == "path"):
                    return f"Another fault is in the way: {other.message}"
        return None

    @functools.cached_property
    def _hiders(self) -> dict[object, list[Finding]]:
        """The run's own faults, by each port's key, link and whole host that they spoil."""
        found: dict[object, list[Finding]] = defaultdict(list)
        for one in self._run.sightings:
            finding, where = one.finding, one.standards[0]
            kind = finding.place.kind
            if kind == "run":
                continue
            names: list[object] = [*where.ports, *where.links, *(link.reverse for link in where.links)]
            if not (finding.ports and where.ports):
                names += where.hosts
            if kind in ("uplinks", "switch", "rail", "fleet"):
                names.append(_ALL_LINKS if where.hosts else _EVERYTHING)
            for name in names:
                found[name].append(finding)
        return found

    def _why_absent(self, standard: Standard, ports: Sequence[int]) -> str | None:
        sight = self._sight
        if missing := [host for host in standard.hosts if host not in sight.racks]:
            return f"This run does not include {listed(missing)}."
        if standard.workload is None and standard.transport not in (None, sight.transport):
            return f"It was found over {standard.transport}, and this run used {sight.transport}."
        if standard.needs_topology and not sight.switches:
            return "It was found with rdmalab_topology, which this run did not have."
        if reason := _why_not_planned(standard, sight.plan):
            return reason
        missing = [switch for switch in standard.switches if switch not in sight.switches]
        missing += [host for host in standard.plugged if host not in sight.plugged]
        missing += [
            f"the cable from {link.from_} to {link.to}"
            for link in standard.links
            if sight.place_of(link) is None
        ]
        if missing:
            return f"This run's topology does not have {listed(missing)}."
        for host in self._unplaced(standard):
            has, had = len(sight.ports_of.get((host, True), ())), standard.port_counts.get(host, 0)
            if has < had:
                return f"This run has {has} of the {had} ports of {host}."
        if broken := [port for port in ports if not sight.ports.working[port]]:
            return f"This run could not use {self._names(broken)}."
        return None

    def _unplaced(self, standard: Standard) -> list[str]:
        """The hosts on which the card was missing, or is no longer in its slot. Any of their ports may be the one."""
        gone = {host for key, host in standard.ports.items() if key not in self._sight.port_at}
        return sorted(gone | (standard.port_counts.keys() - set(standard.ports.values())))

    def _ports(self, standard: Standard) -> list[int]:
        sight, over_verbs = self._sight, standard.transport != "tcp"
        named = (sight.port_at[key] for key in standard.ports if key in sight.port_at)
        others = (
            port for host in self._unplaced(standard) for port in sight.ports_of.get((host, over_verbs), ())
        )
        return list(dict.fromkeys([*named, *others]))

    def _trained_too_low(self, standard: Standard, ports: Sequence[int]) -> str | None:
        table = self._sight.ports
        for port in ports:
            link_gbps, pcie = table.link_gbps[port], table.pcie_gt_per_s[port]
            if standard.link_gbps and (link_gbps or 0) < standard.link_gbps:
                return (
                    f"The link of {self._names([port])} runs at {rate(link_gbps)}, where "
                    f"{rate(standard.link_gbps)} is expected."
                )
            if standard.pcie_gt_per_s and (pcie or 0) < standard.pcie_gt_per_s:
                return (
                    f"The PCIe link of {self._names([port])} carries {pcie or 0:g} GT/s in all its lanes, where "
                    f"{standard.pcie_gt_per_s:g} is expected."
                )
        return None

    def _why_not_judged(self, standard: Standard) -> str | None:
        run, sight = self._run, self._sight
        if standard.strict and not run.strict:
            return "It was found with rdmalab_strict, which this run did not have."
        if standard.baseline and (
            not run.was_compared
            or run_name(run.baseline) != standard.baseline
            or (run.tolerance_percent or 0) > (standard.tolerance_percent or 0)
        ):
            return (
                f"It was found against the baseline {standard.baseline} with a tolerance of "
                f"{standard.tolerance_percent or 0:g}%, and this run was not held to that."
            )
        if unread := [end for end, read in standard.signals.items() if read & ~sight.signals.get(end, 0)]:
            return f"The link's own signals showed it, and this run did not read them as fully at {listed(unread)}."
        fellows = set(standard.fellows)
        if 2 * len(fellows & sight.racks.keys()) > len(sight.racks):
            return (
                "It was found by comparing hosts, and most of this run's hosts had the same fault. "
                "Test it beside healthy hosts."
            )
        return None

    def _by_traffic(self, standard: Standard, workload: Workload, ports: Sequence[int]) -> Ruling:
        exposures = [one for one in self._sight.exposures if one.ports]
        if not exposures:
            return Ruling("not_tested", "This run sent no traffic.")
        differs = is_weaker if standard.needs_same_workload else takes_another_way
        reasons = [differs(workload, one.workload) for one in exposures]
        if all(reasons):
            _, closest = max(zip(exposures, reasons), key=lambda pair: pair[0].workload.name == workload.name)
            return Ruling("not_tested", str(closest))
        exposures = [one for one, reason in zip(exposures, reasons) if not reason]
        reason = (
            self._why_not_reached(standard, ports, exposures)
            or _why_not_checked(standard, exposures)
            or _why_too_short(standard, workload, ports, exposures)
        )
        return Ruling("not_tested", reason) if reason else self._by_rate(standard, ports, exposures)

    def _why_not_reached(
        self, standard: Standard, ports: Sequence[int], exposures: Sequence[Exposure]
    ) -> str | None:
        sight = self._sight
        idle = [port for port in ports if not any(port in one.row_of for one in exposures)]
        one_way = [
            port
            for port in ports
            if not any(port in one.row_of and one.both_ways[one.row_of[port]] for one in exposures)
        ]
        if standard.needs_both_ways and one_way and not idle:
            return f"This run did not test {self._names(one_way)} both ways with a healthy partner."
        names = [f"{sight.ports.hosts[port]} {sight.ports.names[port]}" for port in idle]
        if unnamed := set(standard.hosts) - {sight.ports.hosts[port] for port in ports}:
            names += sorted(unnamed - {sight.ports.hosts[port] for one in exposures for port in one.ports})
        for link in standard.links if standard.needs_same_workload else ():
            if not any(sight.place_of(link) in self._carried(one) for one in exposures):
                names.append(f"the link from {link.from_} to {link.to}")
        if names:
            return f"This run sent no traffic through {listed(names)}."
        if standard.is_path and len(ports) > 1:
            pairs = [
                (port, other)
                for one in exposures
                for port in ports
                if port in one.row_of
                for other in one.partners[one.row_of[port]]
            ]
            if set(ports) - {port for pair in pairs if pair[1] in ports for port in pair}:
                return f"This run sent no traffic between {self._names(ports)}."
        return None

    def _by_rate(self, standard: Standard, ports: Sequence[int], exposures: Sequence[Exposure]) -> Ruling:
        if not standard.least_gbps:
            watched = f" in {time_span(watched_s(ports, exposures))} of traffic" if standard.watch_s else ""
            return Ruling("fixed", f"It did not show again{watched}.")
        rates = [
            max(one.best_gbps[one.row_of[port]] for one in exposures if port in one.row_of) for port in ports
        ]
        if not all(rates):
            return Ruling(
                "not_tested", "This run tested it only against ports that have faults of their own."
            )
        if rates:
            gbps = statistics.median_low(rates)
        else:
            gbps = max(one.usual_gbps or 0 for one in exposures) * self._link_share(standard, exposures)
        before = f" It got {rate(standard.measured_gbps)}." if standard.measured_gbps else ""
        words = f"It now gets {rate(gbps)}, where {rate(standard.expected_gbps)} is expected.{before}"
        return Ruling("fixed" if gbps >= standard.least_gbps else "still_bad", words)

    def _link_share(self, standard: Standard, exposures: Sequence[Exposure]) -> float:
        """What its slowest link carried, as a share of what was usual in this run."""
        places = [place for place in map(self._sight.place_of, standard.links) if place is not None]
        percents = ([one.link_percents[place] for one in exposures if one.link_percents] for place in places)
        # A link whose load only the counters showed has no percentage.
        return min((max(filter(None, each), default=100) for each in percents), default=100) / 100

    def _carried(self, exposure: Exposure) -> set[int]:
        if id(exposure) not in self._links_carried:
            self._links_carried[id(exposure)] = self._sight.carried(exposure)
        return self._links_carried[id(exposure)]

    def _names(self, ports: Iterable[int]) -> str:
        table = self._sight.ports
        return listed(f"{table.hosts[port]} {table.names[port]}" for port in ports)


def _why_not_planned(standard: Standard, plan: PlanCriteria | None) -> str | None:
    if standard.plan is None:
        return None
    if plan is None:
        return "It was found with rdmalab_plan, which this run did not have."
    if standard.plan.has_rates and not plan.has_rates:
        return "It was found with a plan that gives the cables' rates, and this run's plan gives none."
    # A switch that was absent was in no topology, so any device may be one of its neighbours.
    devices = {*standard.hosts, *standard.switches} or set(plan.unlisted_at)
    if unlisted := sorted(devices.intersection(plan.unlisted_at) - set(standard.plan.unlisted_at)):
        return f"This run's plan does not list all the cables of {listed(unlisted)}."
    return None


def _why_not_checked(standard: Standard, exposures: Sequence[Exposure]) -> str | None:
    if standard.uplinks and not any(standard.uplinks in one.filled_uplinks for one in exposures):
        return "It showed when all those uplinks were filled at once, which this run did not do."
    for check in standard.checks:
        if not any(check in one.passed_checks for one in exposures):
            return f"It was found by expecting {check}, and this run did not show that."
    if len(exposures) < standard.repeats:
        return f"It was found with {standard.repeats} repeats, and this run had {len(exposures)}."
    return None


def _why_too_short(
    standard: Standard, workload: Workload, ports: Sequence[int], exposures: Sequence[Exposure]
) -> str | None:
    seconds = watched_s(ports, exposures)
    if seconds < _LEAST_WATCH_SHARE * standard.watch_s:
        return (
            f"It comes and goes, and was found in {time_span(standard.watch_s)} of traffic. This run watched it "
            f"for {time_span(seconds)}."
        )
    is_other = any(is_weaker(workload, one.workload) for one in exposures)
    if is_other and moved_bytes(ports, exposures) < _LEAST_BYTES_SHARE * standard.watch_bytes:
        return "It comes and goes, and this run's traffic was much lighter than that which showed it."
    return None
