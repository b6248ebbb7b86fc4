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
