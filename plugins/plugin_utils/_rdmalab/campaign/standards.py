"""The standard that a run sets for each of its faults: what a later run must do to have looked for it."""

from __future__ import annotations

import dataclasses
import functools
import statistics
from collections import defaultdict
from collections.abc import Sequence
from pathlib import PurePath

from ..model.faults import BETWEEN_SWITCHES
from ..model.findings import Finding, Symptom
from ..model.open_faults import Standard
from ..model.port_names import port_of
from ..model.results import Results
from .sight import Exposure, PortKeys, Sight, end_name

# Only the workload that showed one of these is sure to show it again.
_OF_SPEED: tuple[Symptom, ...] = (
    "slow", "late", "unsettled", "congested", "cpu_limited", "missed_limit", "regressed",
)  # fmt: skip
# These may show once in a night. One that slows a scan's flows is steady, and counts as a fault of speed.
_COME_AND_GO: tuple[Symptom, ...] = ("flapping", "stalling", "lossy", "damaged", "broken", "down", "lost")
_OF_WIRING: tuple[Symptom, ...] = ("miscabled", "missing", "trained_low")
_OF_SIGNALS: tuple[Symptom, ...] = ("damaged", "dim", "flapping", "lossy", "slow")
_LEAST_TOLERANCE = 0.1  # A rate within this share of what was expected is left to the scan's own floor.
_LEAST_RECOVERY = 0.25  # However noisy the run, a repair must win back this share of what was lost.
_JUST_OVER = 1.01
_FLOWS_OF_A_COVER = 4  # `mode: cover` gives each port two flows each way. Any more were by chance.


class Standards:
    def __init__(self, results: Results, sight: Sight) -> None:
        self._results, self._sight = results, sight
        self._keys = PortKeys(results.fleet)
        self._port_counts = {host.name: len(host.ports) for host in results.fleet if host.name in sight.racks}
        self._fleet = {host.name: host for host in results.fleet}
        self._followers = set(sight.followers)

    def of(self, finding: Finding) -> tuple[Standard, ...]:
        exposures = self._sight.exposures
        places = [place for place in (finding.experiment, *finding.also_in) if place is not None]
        scans = [place for place, one in enumerate(exposures) if one.workload.is_scan]
        shown_in = [exposures[place] for place in places]
        in_a_scan = any(one.workload.is_scan for one in shown_in)
        if finding.symptom in _OF_SPEED or (
            in_a_scan and (finding.expected_gbps or finding.symptom == "lossy")
        ):
            standards = [self._of_speed(finding, place) for place in self._distinct(places or scans)]
            return tuple(standards or [self._of_any_traffic(finding, exposures)])
        return (self._of_any_traffic(finding, shown_in or exposures),)

    def _distinct(self, places: Sequence[int]) -> list[int]:
        """One of each experiment's repeats."""
        return list({self._sight.exposures[place].workload.name: place for place in places}.values())

    def _of_place(self, finding: Finding, exposure: Exposure | None) -> Standard:
        sight, kind = self._sight, finding.place.kind
        transport = exposure.workload.transport if exposure else sight.transport
        named = [host for host in finding.hosts if host in self._followers]
        is_wide = kind in ("fleet", "rail") or (
            kind in ("uplinks", "switch") and finding.experiment is not None
        )
        is_everywhere = kind == "run" or (is_wide and not named)
        hosts = tuple(exposure.hosts if exposure else sight.racks) if is_everywhere else tuple(named)
        keys = (
            {}
            if kind == "run"
            else {self._keys.key(port.end, transport): port.host for port in finding.ports}
        )
        ports = {key: host for key, host in keys.items() if key in sight.port_at and key}
        # A card that is missing has no key, so it is looked for by counting the host's ports.
        counted = {port.host for port in finding.ports} if kind != "run" and transport == "verbs" else set()
        if finding.symptom == "missing":
            ports, counted = {}, set(hosts)
        elif exposure and not ports:
            wanted, table = set(hosts), sight.ports
            ports = {
                table.keys[port]: table.hosts[port] for port in exposure.ports if table.hosts[port] in wanted
            }
        links = tuple(link for link in finding.links if link.from_.switch and link.to.switch)
        ends = [str(end) for link in finding.links for end in (link.from_, link.to)]
        ends += (
            end_name(port.host, own.name) for port in finding.ports if (own := port_of(self._fleet, port.end))
        )
        # A fault takes on the experiments of those that it explains, so having one does not mean that traffic named it.
        by_traffic = (
            finding.experiment is not None and kind != "cable" and finding.symptom not in ("damaged", "dim")
        )
        is_of_signals = finding.symptom in _OF_SIGNALS and not by_traffic
        is_of_wiring = finding.symptom in _OF_WIRING
        standard = Standard(
            hosts,
            ports,
            {host: self._port_counts[host] for host in sorted(counted) if host in self._port_counts},
            links
            if finding.symptom != "miscabled"
            else (),  # That cable will not be there once it is put right.
            tuple(switch for switch in finding.switches if switch in sight.switches),
            plugged=finding.hosts if self._results.is_inspection else (),
            is_path=kind == "path",
            transport=transport if hosts and finding.symptom != "lost" else None,
            needs_topology=bool(sight.switches)
            and (kind in BETWEEN_SWITCHES or finding.symptom == "miscabled" or self._results.is_inspection),
            plan=sight.plan if is_of_wiring else None,
            signals={end: sight.signals[end] for end in ends if end in sight.signals}
            if is_of_signals
            else {},
            strict=finding.kind == "strict",
            fellows=self._fellows.get(finding.kind, ()) if _is_by_comparison(finding) else (),
        )
        return (
            self._with_trained_rates(standard, finding)
            if finding.symptom == "trained_low" and kind != "gpu_path"
            else standard
        )

    def _of_any_traffic(self, finding: Finding, exposures: Sequence[Exposure]) -> Standard:
        """What is checked before a run depends on its traffic, so even a fault of those checks needs some like it."""
        if not exposures:
            return self._of_place(finding, None)
        standard = self._of_place(finding, exposures[0])
        if finding.experiment is None and finding.symptom in _OF_WIRING and not standard.hosts:
            return standard
        workload = exposures[0].workload
        # Only a scan looks for seconds in which a port's rate collapses.
        needs_scan = workload.is_scan and finding.symptom == "stalling"
        standard = dataclasses.replace(standard, workload=workload, needs_same_workload=needs_scan)
        if finding.symptom not in _COME_AND_GO:
            return standard
        ports = [self._sight.port_at[key] for key in standard.ports]
        # Of a host or a port that was gone from the start, nothing was watched.
        if standard.hosts and not ports:
            return standard
        watch_s, watch_bytes = watched_s(ports, exposures), moved_bytes(ports, exposures)
        if workload.is_cover and watch_s > (promised_s := _FLOWS_OF_A_COVER * workload.duration_s):
            watch_s, watch_bytes = promised_s, round(watch_bytes * promised_s / watch_s)
        return dataclasses.replace(standard, watch_s=watch_s, watch_bytes=watch_bytes)

    def _of_speed(self, finding: Finding, place: int) -> Standard:
        exposure, experiment = self._sight.exposures[place], self._results.experiments[place]
        standard = dataclasses.replace(
            self._of_place(finding, exposure), workload=exposure.workload, needs_same_workload=True
        )
        rows = [exposure.row_of.get(self._sight.port_at[key]) for key in standard.ports]
        both_ways = all(row is None or exposure.both_ways[row] for row in rows)
        standard = dataclasses.replace(standard, needs_both_ways=both_ways and exposure.workload.is_scan)
        if finding.symptom == "missed_limit":
            failed = tuple(check.name for check in experiment.checks if check.status != "passed")
            return dataclasses.replace(standard, checks=failed)
        if finding.symptom == "regressed" and (comparison := self._results.comparison):
            return dataclasses.replace(
                standard,
                baseline=run_name(comparison.baseline),
                tolerance_percent=comparison.tolerance_percent,
                repeats=sum(one.workload.name == exposure.workload.name for one in self._sight.exposures),
            )
        if finding.place.id in exposure.filled_uplinks:
            return dataclasses.replace(standard, uplinks=finding.place.id)
        measured, expected = finding.measured_gbps, finding.expected_gbps
        if not expected and finding.symptom in ("slow", "lossy"):
            measured, expected = self._beside_its_like(standard, exposure)
        if not (expected and exposure.workload.is_scan):
            return standard
        got = measured
        if not (exposure.workload.floor_percent or exposure.workload.floor_gbps):
            # A later run is judged by its rounds. The finding may quote a lone flow, which can get far more.
            in_rounds = max(exposure.best_gbps, default=0) if standard.ports else exposure.usual_gbps
            scale = min(1, (in_rounds or expected) / expected)
            measured, expected = measured and measured * scale, expected * scale
        tolerance = max(_LEAST_TOLERANCE, (exposure.smallest_fault_percent or 0) / 100)
        least = max(
            expected * (1 - tolerance), (measured or 0) + _LEAST_RECOVERY * (expected - (measured or 0))
        )
        got = got if got and got < least else None  # A lone flow's rate says nothing beside a lower standard.
        return dataclasses.replace(standard, measured_gbps=got, expected_gbps=expected, least_gbps=least)

    def _beside_its_like(self, standard: Standard, exposure: Exposure) -> tuple[float | None, float | None]:
        """What its slowest port got, and the median of those with the same board, if that is more."""
        boards = self._sight.ports.boards
        rates = {port: gbps for port, gbps in zip(exposure.ports, exposure.best_gbps) if gbps}
        own = [
            port
            for port in map(self._sight.port_at.get, standard.ports)
            if port in rates and port is not None
        ]
        if not own:
            return None, None
        slowest = min(own, key=rates.__getitem__)
        usual = statistics.median(gbps for port, gbps in rates.items() if boards[port] == boards[slowest])
        return (rates[slowest], usual) if usual > rates[slowest] else (None, None)

    def _with_trained_rates(self, standard: Standard, finding: Finding) -> Standard:
        """More than it has now, and as much as the finding expected, or else as its like have."""
        table = self._sight.ports
        in_slot = finding.place.kind == "slot" or finding.kind == "pcie"
        column = table.pcie_gt_per_s if in_slot else table.link_gbps
        own = [port for port in map(self._sight.port_at.__getitem__, standard.ports) if column[port]]
        if not own:
            return standard
        lowest = min(own, key=lambda port: column[port] or 0)
        like = [
            value for value, board in zip(column, table.boards) if value and board == table.boards[lowest]
        ]
        expected = (
            statistics.median_high(like) if in_slot else finding.expected_gbps or statistics.median_high(like)
        )
        least = max(expected, _JUST_OVER * (column[lowest] or 0))
        return (
            dataclasses.replace(standard, pcie_gt_per_s=least)
            if in_slot
            else dataclasses.replace(standard, link_gbps=least)
        )

    @functools.cached_property
    def _fellows(self) -> dict[str, tuple[str, ...]]:
        """For each kind of difference that a minority of the hosts have, those hosts."""
        hosts: dict[str, set[str]] = defaultdict(set)
        for finding in self._results.findings:
            if _is_by_comparison(finding):
                hosts[finding.kind].update(finding.hosts)
        return {
            kind: tuple(sorted(same)) for kind, same in hosts.items() if 2 * len(same) < len(self._followers)
        }


def _is_by_comparison(finding: Finding) -> bool:
    """Whether only other hosts showed it, and a digest has no figure to hold a later run to."""
    of_gpus = not finding.ports or finding.place.kind == "gpu_path"
    return finding.symptom == "misconfigured" or (finding.symptom in ("missing", "trained_low") and of_gpus)


def run_name(path: str | None) -> str:
    """It stays the same when the results folder is moved."""
    return PurePath((path or "").removesuffix("/results.json")).name


def watched_s(ports: Sequence[int], exposures: Sequence[Exposure]) -> float:
    """How long the least watched of the ports carried traffic. With no ports, how long the busiest one did."""
    if not ports:
        return sum(max(one.seconds, default=0) for one in exposures)
    return min(
        sum(one.seconds[one.row_of[port]] for one in exposures if port in one.row_of) for port in ports
    )


def moved_bytes(ports: Sequence[int], exposures: Sequence[Exposure]) -> int:
    """As `watched_s`."""
    if not ports:
        return sum(max(one.moved_bytes, default=0) for one in exposures)
    return min(
        sum(one.moved_bytes[one.row_of[port]] for one in exposures if port in one.row_of) for port in ports
    )
