import pytest
from _rdmalab.model.findings import Finding, PortRef
from _rdmalab.model.fleet import Endpoint
from simulator import faults
from simulator.design import QUIET, Design
from simulator.planting import plant, possible_kinds
from simulator.scoring import judge
from simulator.site import Site
from simulator.step import run_step
from simulator.trials import counts_of, pair_trial


def about(*rails, kind="port", direction="send", severity="error"):
    ports = tuple(PortRef("node0000", rail, direction=direction) for rail in rails)
    return Finding(kind, severity, "", ("node0000",), ports)


@pytest.mark.parametrize(
    ("findings", "missed", "false"),
    [
        ([about(0)], 0, 0),
        ([about(0), about(1, severity="warning")], 0, 0),
        ([about(0, severity="warning")], 1, 0),
        ([about(0), about(0)], 1, 0),
        ([about(0), about(1)], 0, 1),
        ([about(0, 1)], 1, 1),
        ([about(0, direction="both")], 1, 1),
        ([about(0, kind="host")], 1, 1),
    ],
)
def test_exactly_one_error_must_name_the_port_and_its_direction(findings, missed, false):
    fault = faults.slow_port(Site(Design()), Endpoint("node0000", 0), 0.2, "send")
    score = judge([fault], findings)
    assert (len(score.missed), len(score.false_accusations)) == (missed, false)


def test_a_link_must_be_named_alone_and_in_its_direction():
    fault = faults.bad_link(Site(Design(tiers=2)), 0, 0.5)
    (link,) = fault.links
    named = [(link,), (link.reverse,), (link, link.reverse)]
    verdicts = [judge([fault], [Finding("link", "error", "", links=links)]).is_right for links in named]
    assert verdicts == [True, False, False]


@pytest.mark.parametrize("sharing", ["nothing", "card", "bridge", "cable"])
def test_every_planted_loss_shows_with_the_best_partner(sharing):
    design = Design(hosts=4, rails=2, gbps=(400, 200), sharing=sharing, noise=QUIET)

    def best_gbps(site, at):
        others = [n for n, name in enumerate(site.names) if name != at.host]
        own, best = site.names.index(at.host), []
        for pairs in ([(own, n) for n in others], [(n, own) for n in others]):
            outcomes = [run_step(site, [pair_trial(site, *pair, rails=(at.rail,))])[0][0] for pair in pairs]
            best.append(max(counts_of(outcome)[0][1].gbps for outcome in outcomes))
        return best

    steady = [
        k
        for k in possible_kinds(design)
        if k not in ("collapsing", "flapping", "late", "path", "dead", "duplex", "bursts")
    ]
    for seed, kind in enumerate(steady):
        site = Site(design, seed)
        (fault,) = plant(site, [kind])
        at = (fault.ports or site.endpoints)[0]
        left = min(a / b for a, b in zip(best_gbps(site, at), best_gbps(Site(design, seed), at)))
        assert 0.4 < left <= 0.92, fault
