"""The cables that a finding names, as all the reports list them."""

from __future__ import annotations

from ..model.findings import Finding


def blames_cables(finding: Finding) -> bool:
    """Whether the fault is in them. A slow path, for example, names the cables at its ends without blaming them."""
    is_sure = (finding.severity, finding.certainty) == ("error", "confirmed")
    return is_sure and finding.place.kind in ("port", "cable") and finding.symptom != "cpu_limited"


def cable_lines(finding: Finding) -> list[str]:
    """A line for each cable, with both its ends. One that is named in both directions comes once."""
    heading = "Cable" if blames_cables(finding) else "Cable involved"
    named, lines = set(finding.links), {}
    for link in finding.links:
        if link.reverse not in lines:
            both_ways = link.reverse in named
            ends = f"between {link.from_} and {link.to}" if both_ways else f"from {link.from_} to {link.to}"
            lines[link] = f"{heading}: {ends}"
    return list(lines.values())
