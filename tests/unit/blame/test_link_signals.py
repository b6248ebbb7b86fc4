"""Counters written by hand, on 3 leaves with 2 hosts each and 8 spines. A leaf's port sN leads to spineN."""

import functools
import itertools
from collections import Counter, defaultdict
from dataclasses import replace

import pytest
from _rdmalab.blame.explaining import explain
from _rdmalab.fabric.locator import Locator
from _rdmalab.fabric.routes import Fabric
from _rdmalab.findings.compose import findings_of
from _rdmalab.model.benchmark import Benchmark
from _rdmalab.model.fleet import Host, Port
from _rdmalab.model.link_readings import EndReading, LinkReadings, Sweep
from _rdmalab.model.record import Run, RunRecord
from _rdmalab.model.topology import HostCable, LinkEnd, Switch, SwitchCable, Topology
from _rdmalab.verdicts.cables import Cables
from hypothesis import given
from hypothesis import strategies as st

LEAVES, SPINES = [f"leaf{n}" for n in range(3)], [f"spine{n}" for n in range(8)]
HOSTS = {f"n{n}": LinkEnd(f"h{n % 2}", LEAVES[n // 2]) for n in range(6)}
GB = 10**9
SIGNALS = ("sent_bytes", "received_bytes", "damaged_packets", "flaps", "waits", "pauses", "send_discards")


class Counted:
    """Each leaf has sent 100 GB to each other leaf by each spine, unless `send` changes that."""

    def __init__(self):
        self.cables = [
            SwitchCable(LinkEnd(f"s{spine[5:]}", leaf), LinkEnd(f"l{leaf[4:]}", spine), 400)
            for leaf in LEAVES
            for spine in SPINES
        ]
        self.host_cables = [HostCable(end, 400, host=host, netdev="eth0") for host, end in HOSTS.items()]
        self.rises = defaultdict(Counter)
        self.changes = {"before": defaultdict(dict), "after": defaultdict(dict)}
        self.silent, self.routing = set(), {"adaptive_routing": True}
        for leaf, other in ((a, b) for a in range(3) for b in range(3) if a != b):
            for spine in range(8):
                self.send(leaf, spine, other, 100 * GB)

    def send(self, leaf, spine, other, count, ports=("h0", "h1")):
        hops = [(f"leaf{leaf}", f"s{spine}"), (f"spine{spine}", f"l{leaf}")]
        hops += [(f"spine{spine}", f"l{other}"), (f"leaf{other}", f"s{spine}")]
        for hop, signal in zip(hops, ("sent_bytes", "received_bytes") * 2):
            self.rises[hop][signal] += count
        for port in ports:
            self.rises[f"leaf{leaf}", port]["received_bytes"] += count // len(ports)
            self.rises[f"leaf{other}", port]["sent_bytes"] += count // len(ports)

    def halve_uplink(self, leaf=0, spine=3):
        for other in {0, 1, 2} - {leaf}:
            self.send(leaf, spine, other, -50 * GB)

    def sweep(self, moment):
        ends = []
        for (switch, port), rise in self.rises.items():
            counters = {
                signal: 5 * (signal != "flaps") + rise[signal] * (moment == "after") for signal in SIGNALS
            }
            reading = EndReading(
                switch, port, "kernel", counters=counters, clock_s=1 + 60 * (moment == "after")
            )
            ends += [replace(reading, **self.changes[moment][switch, port])] * (switch not in self.silent)
        return Sweep(tuple(ends))

    def judge(self, readings=None, run_s=None):
        switches = tuple(Switch(name, neighbours=(("s1", "spine1 port l0"),)) for name in (*LEAVES, *SPINES))
        topology = Topology(switches, tuple(self.cables), tuple(self.host_cables), **self.routing)
        fleet = {host: Host(host, ports=(Port("mlx5_0", netdev="eth0"),)) for host in HOSTS}
        locator = Locator(fleet, Fabric(topology, fleet))
        record = RunRecord(Run(Benchmark("b", ()), tuple(fleet), ("verbs",), 0, topology=topology), fleet)
        moved = dict.fromkeys(locator.fabric.host_cables, 1400 * GB)
        readings = readings or LinkReadings(before=self.sweep("before"), after=self.sweep("after"))
        self.result = Cables(replace(record, ended_at=run_s), readings, (moved, moved), locator)
        findings = findings_of(explain(self.result.faults, locator), locator)
        self.evidence = [line for one in findings for line in one.evidence]
        self.warnings = " ".join(one.message for one in findings if one.severity == "warning")
        self.states = {str(end): end.state for cable in self.result.results for end in cable.ends}
        return [one.message for one in findings if one.severity == "error"]


@pytest.fixture
def fabric():
    return Counted()


def test_an_even_fabric_has_no_finding_and_every_link_is_loaded(fabric):
    assert (fabric.judge(), fabric.warnings) == ([], "")
    between = [cable for cable in fabric.result.results if cable.ends[0].switch]
    assert [(cable.loaded, cable.is_watched) for cable in between] == [(True, True)] * 24
    assert fabric.result.provable_ber() == pytest.approx(3 / (400e9 * 60))


def test_the_uplink_that_lacks_the_most_bytes_is_named_and_its_shadows_are_not(fabric):
    fabric.halve_uplink()
    [error] = fabric.judge()
    assert error.startswith("The cable from leaf0 port s3 to spine3 port l0 is slow")
    assert (
        "sent 100.0 GB to spine3 port l0, where the 7 other uplinks of leaf0 typically carried 200.0 GB"
        in error
    )


def test_two_cables_that_lack_the_same_bytes_are_both_named_as_one_of_two(fabric):
    fabric.send(0, 3, 1, -90 * GB)
    [error] = fabric.judge()
    assert error.startswith("One of 2 cables (from leaf0 port s3 to spine3 port l0 and from spine3 port l1")


def test_of_links_that_wait_in_a_row_the_last_is_the_cause(fabric):
    for end in (("leaf0", "s3"), ("leaf2", "s3"), ("spine3", "l1")):
        fabric.rises[end]["waits"] = 10**9
    [error] = fabric.judge()
    assert error.startswith("The cable from spine3 port l1 to leaf1 port s3 is slow")


def test_siblings_with_the_same_bytes_are_sprayed_though_nobody_said_so(fabric):
    fabric.routing = {}
    fabric.rises["spine3", "l1"]["waits"] = fabric.rises["leaf1", "h0"]["waits"] = 10**9
    [error] = fabric.judge()
    assert error.startswith("The cable from spine3 port l1 to leaf1 port s3 is slow")


def test_discards_make_an_uplink_lossy(fabric):
    fabric.rises["leaf1", "s2"]["send_discards"] = 50_000
    fabric.send(1, 2, 0, 40 * GB)  # Packets were sent again.
    [error] = fabric.judge()
    assert error.startswith("The cable from leaf1 port s2 to spine2 port l1 loses packets")


def congested(fabric):
    fabric.send(0, 3, 1, 50 * GB)
    fabric.rises["leaf0", "s3"]["waits"] = 10**9


def held_back_by_a_host(fabric):
    perhaps_static_routes(fabric)
    fabric.send(2, 3, 1, -10 * GB)
    fabric.rises["spine3", "l1"]["waits"] = fabric.rises["leaf1", "h0"]["waits"] = 10**9


def paused(fabric):
    fabric.halve_uplink()
    fabric.rises["leaf0", "s3"]["pauses"] = 10**6


def static_routes(fabric):
    fabric.halve_uplink()
    fabric.routing = {}


def perhaps_static_routes(fabric):
    fabric.halve_uplink()
    fabric.routing["adaptive_assumed"] = True


def a_cable_that_was_never_there(fabric):
    fabric.cables = [one for one in fabric.cables if (one.a.switch, one.b.switch) != ("leaf1", "spine3")]
    for other in (0, 2):
        fabric.send(1, 3, other, -100 * GB)
        fabric.send(other, 3, 1, -100 * GB)


def the_cause_did_not_answer(fabric):
    fabric.halve_uplink()
    fabric.silent.add("leaf0")


def one_switch_answers_from_its_cache(fabric):
    for leaf in range(3):
        fabric.rises["spine3", f"l{leaf}"].update(sent_bytes=-30 * GB, received_bytes=-30 * GB)


@pytest.mark.parametrize(
    "change",
    [
        congested, held_back_by_a_host, paused, static_routes, perhaps_static_routes, a_cable_that_was_never_there,
        the_cause_did_not_answer, one_switch_answers_from_its_cache,
    ],
)  # fmt: skip
def test_what_only_looks_like_a_slow_uplink_accuses_no_cable(fabric, change):
    change(fabric)
    assert fabric.judge() == []


@pytest.mark.parametrize("ports", [("t",), ("h0", "h1")], ids=["its own hosts", "our hosts"])
def test_beside_another_tenant_only_errors_accuse(fabric, ports):
    fabric.host_cables += [HostCable(LinkEnd("t", leaf), host=f"other-{leaf}") for leaf in LEAVES]
    fabric.halve_uplink()
    for spine in range(8):
        fabric.send(1, spine, 2, 300 * GB, ports)
    fabric.rises["spine5", "l2"]["damaged_packets"] = 900
    [error] = fabric.judge()
    assert error.startswith("The cable from leaf2 port s5 to spine5 port l2 damages bits")
    assert "Another tenant used the fabric" in fabric.warnings


def test_damage_that_a_switch_only_passed_on_is_not_the_next_cables(fabric):
    for end, count in ((("spine5", "l2"), 900), (("leaf0", "s5"), 450), (("leaf1", "s5"), 450)):
        fabric.rises[end]["damaged_packets"] = count
    [error] = fabric.judge()
    assert "spine5 port l2 counted 900 damaged packets" in error


def test_a_switch_whose_links_all_flap_is_one_fault(fabric):
    for leaf in range(3):
        fabric.rises["spine2", f"l{leaf}"]["flaps"] = fabric.rises[f"leaf{leaf}", "s2"]["flaps"] = 1
    [error] = fabric.judge()
    assert error.startswith("The switch spine2 lost 3 links")


@pytest.mark.parametrize(
    ("moment", "change", "state", "says"),
    [
        (
            "after",
            {"counters": dict.fromkeys(SIGNALS, 0)},
            "reset",
            "Counters fell during the run at leaf0 port s1",
        ),
        ("after", {"stuck": ("damaged_packets",)}, "stuck", "at its maximum at leaf0 port s1"),
        (
            "after",
            {"counters": {"sent_bytes": 9, "received_bytes": 9, "damaged_packets": 5}},
            "stale",
            "did not show",
        ),
        ("before", {"counters": {}}, "totals", "at leaf0 port s1 did not answer both before and after"),
        (
            "before",
            {"peer": "spine2 port l9"},
            "moved",
            "s1 now leads to spine2 port l9, and not to spine1 port l0",
        ),
    ],
)
def test_a_counter_that_cannot_be_trusted_neither_accuses_nor_clears(fabric, moment, change, state, says):
    fabric.changes[moment]["leaf0", "s1"] = change
    assert fabric.judge() == []
    assert says in fabric.warnings
    assert {end: it for end, it in fabric.states.items() if it != "watched" and end[0] != "n"} == {
        "leaf0 port s1": state
    }


@pytest.mark.parametrize(
    ("change", "says"),
    [
        ({"is_up": False}, "was down when the run began"),
        ({"gbps": 200}, "200 Gb/s, where it had 400 at discovery"),
    ],
)
def test_a_cable_that_got_worse_since_discovery_is_an_error(fabric, change, says):
    fabric.halve_uplink(spine=1)
    for moment in fabric.changes.values():
        moment["leaf0", "s1"] = change
    [error] = fabric.judge()
    assert "leaf0 port s1" in error
    assert says in error


def test_a_total_from_before_a_repair_is_only_a_warning_once_a_run_proves_the_limit(fabric):
    for moment, corrected in (("before", 10**12), ("after", 10**12 + 100)):
        counters = {"raw_errors": corrected, "damaged_packets": 0}
        fabric.changes[moment]["leaf0", "h0"] = {"counters": counters, "age_s": 3600 + corrected % 10**12}
    assert fabric.judge() == []
    assert "has had a raw bit error rate (before FEC) of 6.8e-04 since" in fabric.warnings


HOUR_S = 3600
WATCHED = "leaf0 port s3"


def readings_of_a_night(fabric, totals, first=0, last=None):
    """Ports' counters have these totals, hour by hour. With None, that hour's reading lacks the counter."""

    def sweep(hour):
        def reading(one):
            counters = dict(one.counters)
            counters.update(
                {name: its[hour] for name, its in totals.get((one.machine, one.port), {}).items()}
            )
            known = {name: value for name, value in counters.items() if value is not None}
            return replace(one, counters=known, clock_s=1 + hour * HOUR_S)

        return Sweep(tuple(map(reading, fabric.sweep("after" if hour == hours else "before").ends)))

    hours = max(len(its) for port in totals.values() for its in port.values()) - 1
    last = last or hours
    during = {(hour - first) * HOUR_S: functools.partial(sweep, hour) for hour in range(first + 1, last)}
    return LinkReadings(before=sweep(first), after=sweep(last), during=during)


def night(fabric, signal, totals, *, is_whole=True, **others):
    readings = readings_of_a_night(fabric, {("leaf0", "s3"): {signal: totals, **others}})
    return fabric.judge(
        readings if is_whole else replace(readings, before=Sweep(), after=None), (len(totals) - 1) * HOUR_S
    )


def resumed_night(fabric, totals):
    """Of six hours. It is cut short after the readings of hours 1 and 3, and resumed in hours 2 and 4."""
    readings = None
    for first in (0, 2, 4):
        part = readings_of_a_night(fabric, totals, first, first + 2)
        readings = replace(part, after=part.after if first == 4 else None, earlier=readings)
    return fabric.judge(readings, 2 * HOUR_S)


@pytest.mark.parametrize("hour", [1, 2, 3, 4])
def test_a_resumed_night_answers_for_the_errors_of_its_earlier_parts(fabric, hour):
    def rising_by(count):
        return {"damaged_packets": [0] * hour + [count] * (7 - hour)}

    # The spine passes the damaged packets on, which is no fault of the next cable.
    [error] = resumed_night(fabric, {("spine5", "l2"): rising_by(900), ("leaf0", "s5"): rising_by(900)})
    assert "spine5 port l2 counted 900 damaged packets before the run was resumed" in error


@pytest.mark.parametrize(
    ("port", "hour", "errors"), [("s3", 1, 1), ("s3", 2, 0), ("h0", 1, 0)], ids=["uplink", "pause", "reboot"]
)
def test_a_resumed_night_counts_the_earlier_flaps_of_uplinks_but_not_those_of_a_pause(
    fabric, port, hour, errors
):
    assert len(resumed_night(fabric, {("leaf0", port): {"flaps": [0] * hour + [1] * (7 - hour)}})) == errors


def test_an_hour_of_errors_is_an_error_with_its_time_although_the_nights_average_is_within_the_limit(fabric):
    assert night(fabric, "damaged_packets", [0, *[None] * 11, 100]) == []
    [error] = night(fabric, "damaged_packets", [0] * 4 + [100] * 9)
    assert f"{WATCHED} counted 100 damaged packets between 3 h 0 min and 4 h 0 min into the run" in error
    [end] = (end for cable in fabric.result.results for end in cable.ends if str(end) == WATCHED)
    assert (end.state, end.errors, end.watched_s) == ("watched", 100, 12 * HOUR_S)


def test_each_flap_of_a_night_has_its_hour(fabric):
    [error] = night(fabric, "flaps", [0, 0, 1, 1, 2])
    assert f"{WATCHED} counted 2 flaps during the run" in error
    assert fabric.evidence[:2] == [
        f"{WATCHED} counted 1 flap between {hour} h 0 min and {hour + 1} h 0 min into the run"
        for hour in (1, 3)
    ]


def test_a_counter_that_is_cleared_in_the_night_keeps_its_flap_and_is_not_called_clean(fabric):
    assert night(fabric, "flaps", [0, None, None, 0]) == []
    [error] = night(fabric, "flaps", [0, 1, 0, 0])
    assert f"{WATCHED} counted 1 flap during the run" in error
    assert fabric.states[WATCHED] == "reset"


def test_a_reading_that_lacks_a_counter_loses_none_of_its_errors(fabric):
    [error] = night(fabric, "damaged_packets", [0, 0, None, 500, 500])
    assert "counted 500 damaged packets between 1 h 0 min and 3 h 0 min" in error
    assert fabric.states[WATCHED] == "watched"


def test_a_night_that_is_cut_short_can_accuse_a_link_but_clears_none(fabric):
    [error] = night(fabric, "flaps", [0, 0, 1, 1, None], is_whole=False)
    assert f"{WATCHED} counted 1 flap" in error
    assert set(fabric.states.values()) == {"unread"}


def test_the_errors_of_a_link_that_trains_again_are_judged_only_over_the_whole_night(fabric):
    night(fabric, "damaged_packets", [0] * 4 + [100] * 9, flaps=[0] * 4 + [1] * 9)
    assert {(one.symptom, one.severity) for one in fabric.result.faults} == {
        ("flapping", "error"),
        ("damaged", "warning"),
    }


@given(st.lists(st.integers(0, 3), min_size=2, max_size=6), st.sets(st.integers(1, 5)))
def test_the_stretches_of_a_night_add_up_to_its_whole_rise(steps, unread):
    fabric, totals = Counted(), list(itertools.accumulate(steps, initial=7))
    known = [None if hour in unread and hour < len(steps) else total for hour, total in enumerate(totals)]
    night(fabric, "damaged_packets", known)
    [end] = (end for cable in fabric.result.results for end in cable.ends if str(end) == WATCHED)
    assert (end.state, end.errors, end.watched_s) == ("watched", sum(steps), len(steps) * HOUR_S)
