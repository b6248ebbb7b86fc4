"""Things of limited capacity, and how queue pairs share them."""

from __future__ import annotations

import numpy as np

UNLIMITED = 0  # The resource that stands in where a queue pair crosses nothing.


class Resources:
    """One direction of each cable, PCIe link and so on, by number."""

    def __init__(self) -> None:
        self.gbps = np.array([np.inf])  # Of payload.
        self.waste = np.zeros(1)  # The share of its traffic that must be sent again, because of lost packets.

    def add(self, gbps) -> np.ndarray:
        """Returns the numbers of the new resources, in the shape of `gbps`."""
        gbps = np.asarray(gbps, dtype=float)
        numbers = len(self.gbps) + np.arange(gbps.size).reshape(gbps.shape)
        self.gbps = np.append(self.gbps, gbps)
        self.waste = np.append(self.waste, np.zeros(gbps.size))
        return numbers


def fair_rates(crossed: np.ndarray, capacity: np.ndarray) -> np.ndarray:
    """The max-min fair rate of each queue pair. Column n of `crossed` has the resources of queue pair n.

    A resource is full once none of its users is held lower by another resource. Each pass settles the users
    of all such resources, and leaves what remains to the rest.
    """
    rates = np.zeros(crossed.shape[1])
    waiting = np.arange(crossed.shape[1])
    left = capacity.astype(float)
    while waiting.size:
        users = np.bincount(crossed.ravel(), minlength=len(left))
        offers = (left / np.maximum(users, 1))[crossed]
        least = offers.min(axis=0)
        full = np.ones(len(left), dtype=bool)
        full[crossed[offers > least * (1 + 1e-9)]] = False
        settled = full[crossed].any(axis=0)
        rates[waiting[settled]] = least[settled]
        left = np.maximum(left - loads(crossed[:, settled], least[settled], len(left)), 0)
        crossed, waiting = crossed[:, ~settled], waiting[~settled]
    return rates


def loads(crossed: np.ndarray, rates: np.ndarray, resource_count: int) -> np.ndarray:
    return np.bincount(crossed.ravel(), np.tile(rates, len(crossed)), resource_count)
