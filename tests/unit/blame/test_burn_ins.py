"""Whole burn-ins on the simulated cluster. A flow stops when a cable of its true route does, either way."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import pytest
from _rdmalab.benchmark.flow_ends import flow_ends
from _rdmalab.model.fleet import Endpoint
from _rdmalab.model.link_readings import EndReading, LinkReadings, Sweep
from _rdmalab.model.measurement import PortCounters
from _rdmalab.model.plan import Trial
from _rdmalab.model.sightings import Break, Sightings
from _rdmalab.planning.burn_in_ring import over_the_fabric
from _rdmalab.verdicts.assemble import assemble
from simulator.design import Design
from simulator.site import Site
from simulator.switches import NO_LINK
from support import records
from support.benchmarks import load

FLAPS_S = (10, 40)


class Night:
    def __init__(self, routing, seed=0):
        design = Design(hosts=24, rails=1, tiers=2, leaf_cables=6, routing=routing, topology=True)
        self.site = site = Site(design, seed)
        names = site.names
        (asked,) = load(
            "burn_in", hosts=names, groups={"all": names}, racks={}, overrides="duration=60s"
        ).experiments
        self.trial = over_the_fabric(Trial(asked.traffic, names, "verbs"), site.fleet(), site.topology())
        self.pairs = [(one.from_, one.to) for one in flow_ends(self.trial.traffic[0], names, 1)]

    def links_of(self, pair):
        """Where packets are spread, they and their acknowledgements take every link that leads there."""
        ends = np.array([self.site.endpoints.index(end) for end in pair])
        ways = 1 if self.site.design.routing == "static" else 200
        headers = np.arange(2 * ways, dtype=np.uint64)
        routes = self.site.switches.routes(np.tile(ends, ways), np.tile(ends[::-1], ways), headers)
        return set(routes.flat) - {NO_LINK}

    def judged(self, stops=lambda pair: False, gbps=lambda pair: 190, downs=(), readings=None):
        (entry,) = self.trial.traffic
        flows, breaks = [], defaultdict(list)
        for number, pair in enumerate(self.pairs):
            count = {"errors": {"timeout": len(FLAPS_S)}} if stops(pair) else None
            flows.append(records.flow(pair[0].host, pair[1].host, gbps(pair), seconds=60, count=count))
            breaks[pair[0].host] += [Break(number, at_s, "it broke", 5) for at_s in FLAPS_S if count]
        measured = {host: {"sightings": Sightings(tuple(its))} for host, its in breaks.items()}
        for host in downs:
            measured[host]["counters"] = (PortCounters(0, {"link_downed": 0}, {"link_downed": len(FLAPS_S)}),)
        outcome = records.outcome(flows, [replace(entry, warmup_s=0)], measured=measured)
        run = {"topology": self.site.topology()}
        ending = {"ended_at": records.STARTED_AT + 7200} if readings else {}
        record = records.record(outcome, fleet=self.site.fleet().values(), run=run, **ending)
        results = assemble(record, readings=readings)
        return results, [one for one in results.findings if one.severity == "error"]


def bad_hosts(results):
    return [one.host for one in results.verdicts if one.verdict == "bad"]


@pytest.mark.parametrize("routing", ["static", "hashed"])
def test_a_quiet_night_passes(routing):
    assert Night(routing).judged()[0].status == "passed"


@pytest.mark.parametrize("up", range(0, 48, 6))
def test_an_uplink_that_flaps_is_named_by_the_routes(up):
    night = Night("static")
    results, (error,) = night.judged(lambda pair: not night.links_of(pair).isdisjoint((up, up + 1)))
    assert night.site.switches.link(up) in error.links
    assert "had 2 outages" in error.message
    assert bad_hosts(results) == []
    # A host whose traffic is all that the uplink carries may be the cause itself.
    rivals = {link.from_.host for link in error.links} - {None}
    assert {one.host for one in results.verdicts if one.verdict != "good"} == rivals


def test_with_no_routes_the_leaf_is_named_and_none_of_its_hosts():
    night = Night("hashed")
    results, (error,) = night.judged(lambda pair: not night.links_of(pair).isdisjoint((0, 1)))
    assert (error.place.kind, error.symptom) == ("uplinks", "flapping")
    assert night.site.switches.link(0).from_.switch in error.message
    assert {one.verdict for one in results.verdicts} == {"good"}


@pytest.mark.parametrize(
    ("leaf_is_its_own", "flap_hour", "blamed"),
    [(True, 0, []), (True, 1, ["node0000"]), (False, 0, ["node0000"])],
    ids=["its uplink then", "its uplink later", "another leaf's"],
)
def test_one_hosts_outages_are_laid_to_an_uplink_only_if_that_counted_a_flap_then(
    leaf_is_its_own, flap_hour, blamed
):
    night = Night("hashed")
    uplink = night.site.switches.link(0 if leaf_is_its_own else 46)

    def sweep(hour):
        counters = {"flaps": int(hour > flap_hour), "damaged_packets": 0}
        return Sweep((EndReading(uplink.from_.switch, uplink.from_.port, "kernel", False, counters),))

    readings = LinkReadings(before=sweep(0), after=sweep(2), during={3600: lambda: sweep(1)})
    results, errors = night.judged(lambda pair: Endpoint("node0000", 0) in pair, readings=readings)
    assert [uplink in one.links for one in errors].count(True) == 1
    assert len(errors) == 1 + len(blamed)
    assert [one.host for one in results.verdicts if one.verdict != "good"] == blamed


@pytest.mark.parametrize("routing", ["static", "hashed"])
def test_a_hosts_cable_is_named_with_its_switch_port_and_no_uplink_is(routing):
    results, (error,) = Night(routing).judged(
        lambda pair: Endpoint("node0007", 0) in pair, downs=["node0007"]
    )
    assert "cabled to" in error.message
    assert bad_hosts(results) == ["node0007"]


def test_a_fleet_that_is_slow_everywhere_is_not_its_own_standard():
    results, (error,) = Night("hashed").judged(gbps=lambda pair: 2)
    assert (error.symptom, bad_hosts(results)) == ("slow", [])


def test_a_leaf_whose_hosts_all_lag_is_one_fault_of_its_uplinks():
    night = Night("hashed")
    under = {end for number, end in enumerate(night.site.endpoints) if night.site.switches.leaf[number] == 0}
    results, (error,) = night.judged(gbps=lambda pair: 190 if under.isdisjoint(pair) else 10)
    assert (error.place.kind, error.symptom, bad_hosts(results)) == ("uplinks", "slow", [])
