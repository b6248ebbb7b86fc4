"""What results.json keeps of a topology: enough to draw it. Cables are bare tuples, since there are so many."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class MappedSwitch:
    """A switch of the topology. A cable between two switches is listed at only one of them."""

    name: str
    tier: int  # 1 for a leaf, and one more for each cable on the shortest way to a leaf.
    host_cables: tuple[
        tuple[str, str, int], ...
    ] = ()  # Its own port, a host of this run, and the host's rail.
    switch_cables: tuple[
        tuple[str, str, str], ...
    ] = ()  # Its own port, the other switch, and that one's port.
    missing_cables: tuple[str, ...] = ()  # The switches to which it has fewer cables than its like have.
