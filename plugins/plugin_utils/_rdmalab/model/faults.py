"""What every source of evidence yields: a place, what is wrong there, and how that is known. It has no words."""

from __future__ import annotations

import dataclasses
import hashlib
from dataclasses import dataclass
from typing import Literal

from .findings import Certainty, PlaceKind, PortRef, Severity, Symptom
from .fleet import Endpoint
from .topology import Link

# Places that are a part of one host.
IN_A_HOST: tuple[PlaceKind, ...] = ("port", "slot", "gpu_path", "host")
BETWEEN_SWITCHES: tuple[PlaceKind, ...] = ("cable", "uplinks", "switch")
# With these symptoms something was not measured. With the others it was measured and found bad.
_UNMEASURED: tuple[Symptom, ...] = (
    "down", "misconfigured", "broken", "cpu_limited", "lost", "untested", "unsettled",
)  # fmt: skip


@dataclass(frozen=True)
class Place:
    """A physical thing, as fabric/locator.py finds it."""

    kind: PlaceKind
    id: str  # It depends neither on rail numbers nor on which hosts took part.
    hosts: tuple[str, ...] = ()
    ports: tuple[PortRef, ...] = ()
    links: tuple[Link, ...] = ()  # In the directions that are bad.
    switches: tuple[str, ...] = ()
    name: str = ""  # Of a rack, a switch or a shared part.
    rail: int | None = None  # Where it is kept to one.

    @property
    def ends(self) -> frozenset[Endpoint]:
        return frozenset(port.end for port in self.ports)

    def about(self, aspect: object) -> Place:
        """One aspect of it, such as its firmware. That tells apart faults with the same place and symptom."""
        return dataclasses.replace(self, id=f"{self.id}#{aspect}")


def in_run(aspect: object, hosts: tuple[str, ...] = (), ports: tuple[PortRef, ...] = ()) -> Place:
    """The place of a fault in the run itself. It may say whose numbers it bears on."""
    return Place("run", "run", hosts, ports).about(aspect)


@dataclass(frozen=True, eq=False)
class Fault:
    place: Place
    symptom: Symptom
    evidence: object  # `Figures`, or a value of the source's own type that findings/ has words for.
    severity: Severity = "error"
    certainty: Certainty = "confirmed"
    experiments: tuple[int, ...] = ()  # The places in results.json of those that showed it.
    folded: tuple[Fault, ...] = ()  # Its later sightings, and the faults that it explains.
    # A warning that only the buyer can settle, since a fault and a design would look alike. The sign-off asks.
    in_doubt: bool = False

    @property
    def id(self) -> str:
        return fault_id(self.place.id, self.symptom)

    @property
    def hosts(self) -> tuple[str, ...]:
        return self.place.hosts

    @property
    def is_confirmed_error(self) -> bool:
        return self.severity == "error" and self.certainty == "confirmed"

    @property
    def verdict(self) -> Literal["failed", "error"]:
        """What it makes of the run, if it is an error."""
        no_card = self.symptom == "missing" and bool(self.place.ports)
        unmeasured = no_card or self.symptom in _UNMEASURED or self.certainty == "suspected"
        return "error" if unmeasured else "failed"


def fault_id(place_id: str, symptom: Symptom) -> str:
    """Short enough to read out or to type, such as `slow-3fa9c21b07`."""
    return f"{symptom}-{hashlib.sha256(place_id.encode(errors='replace')).hexdigest()[:10]}"


@dataclass(frozen=True)
class Figure:
    name: str  # Such as `SymbolErrorCounter at leaf1 port 5`.
    value: float
    limit: float | None = None
    unit: str = ""


@dataclass(frozen=True)
class Figures:
    """Evidence that any source can give, and that needs no words of its own. The most telling comes first."""

    figures: tuple[Figure, ...]
