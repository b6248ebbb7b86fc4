"""How rates vary in time: harmless noise, and ports that collapse."""

from __future__ import annotations

import numpy as np

from .flows import Batch
from .site import Site

COLLAPSE_EVERY_S = 10


def noise_factors(site: Site, batch: Batch, seconds: int) -> np.ndarray:
    """What each flow gets in each second, as a share of its fair rate. It is never more than all of it."""
    noise, random, flows = site.design.noise, site.random, len(batch.flows)
    wander = random.standard_normal((flows, 1)) + 0.3 * random.standard_normal((flows, seconds))
    factors = np.clip(1 + noise.core * (wander - 1), 0.05, 1)
    hosts = _dips(random, noise.host_dips_per_s, (site.design.hosts, seconds))
    ends = np.minimum(hosts[batch.poster // site.design.rails], hosts[batch.peer // site.design.rails])
    return factors * ends * _dips(random, noise.flow_dips_per_s, (flows, seconds))


def tenant_factors(site: Site, batch: Batch, seconds: int) -> np.ndarray | float:
    """Another tenant's flows land on an uplink for a second now and then, and take most of it."""
    if not site.tenant_leaves:
        return 1
    near, far = site.switches.leaf[batch.poster], site.switches.leaf[batch.peer]
    crosses = (near != far) & (np.isin(near, site.tenant_leaves) | np.isin(far, site.tenant_leaves))
    hit = crosses[:, None] & (site.random.random((len(near), seconds)) < 0.12)
    return np.where(hit, site.random.uniform(0.1, 0.45, hit.shape), 1)


def waste_now(site: Site, batch: Batch) -> np.ndarray:
    """Each resource's waste over this batch's window. One with bursts loses packets for 30% of each period."""
    waste, entry = site.resources.waste.copy(), batch.entries[0]
    times_s = site.clock_s + entry.delay_s + entry.warmup_s + np.linspace(0, entry.duration_s or 1, 200)
    for resource, (period_s, phase_s, in_burst) in site.bursts.items():
        waste[resource] += in_burst * np.mean((times_s - phase_s) % period_s < 0.3 * period_s)
    return waste


def _dips(random: np.random.Generator, chance: float, shape: tuple[int, int]) -> np.ndarray:
    return np.where(random.random(shape) < chance, random.uniform(0.3, 0.92, shape), 1)


def collapsed_share(site: Site, batch: Batch, starts_s: np.ndarray, widths_s: np.ndarray) -> np.ndarray:
    """How much of its rate each flow loses in each span of time, because a port of its own has collapsed."""
    lost = np.zeros(starts_s.shape)
    for port, (phase_s, link_drops) in site.collapses.items():
        own = (batch.poster == port) | (batch.peer == port)
        down_s = collapsed_s(phase_s, starts_s[own], starts_s[own] + widths_s[own])
        share = np.minimum(down_s / np.maximum(widths_s[own], 1e-9), 1)
        lost[own] = np.maximum(lost[own], share * (1 if link_drops else 0.95))
    return lost


def collapsed_s(phase_s: float, from_s, to_s):
    """How long a port is collapsed between two times, if it collapses for a second at `phase_s` in each period."""

    def so_far(time_s):
        periods, rest_s = np.divmod(time_s - phase_s, COLLAPSE_EVERY_S)
        return periods + np.minimum(rest_s, 1)

    return so_far(to_s) - so_far(from_s)
