"""first_run.json, which its owner can publish: hardware, versions and figures, and nothing that names the site.

Every field is chosen here by name, so one that results.json gains later stays out. Messages stay out too, since
any of them may quote a host or an address. So do device names, which udev can make from a GUID.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from ..model.fleet import Host, Port
from ..model.results import Results
from .comparison import CommandAnswer, Row, entry_of

FILE_NAME = "first_run.json"
_HOST_FIELDS = ("kernel", "rdma_core", "governor", "memlock_bytes")
_PORT_FIELDS = ("driver", "firmware", "board", "link_layer", "link_gbps", "mtu", "numa_node", "bond_members")
_PCIE_FIELDS = ("gt_per_s", "width", "max_gt_per_s", "max_width")
_LIMITS = ("atomics", "inline_bytes", "read_depth", "queue_depth", "message_bytes", "queue_pairs")
_SETTINGS = (
    "outstanding", "batch", "signal_every", "inline_bytes", "read_depth", "relaxed_ordering", "mtu",
    "traffic_class", "service_level",
)  # fmt: skip
_ROLES = ("client", "server")


def public_record(
    results: Results,
    rows: Sequence[Row],
    answers: Mapping[str, Sequence[CommandAnswer]],
    tools: Mapping[str, str],
    ansible_version: str,
) -> dict[str, Any]:
    """`tools` has what `ib_write_bw --version` and `lscpu` printed on each host."""
    fleet = {host.name: host for host in results.fleet}
    kinds = Counter(f"{finding.severity}: {finding.kind}" for finding in results.findings)
    return {
        "format": 1,
        "rdmalab": results.version,
        "ansible_core": ansible_version,
        "status": results.status,
        "findings": dict(kinds),
        **{
            role: _without_names(_host(fleet.get(name), tools[name]), results.followers)
            for role, name in zip(_ROLES, results.followers)
        },
        "tests": [
            _test(results, row, [answers[name][place].get("rc") for name in results.followers])
            for place, row in enumerate(rows)
        ],
    }


def _host(host: Host | None, tools: str) -> dict[str, Any]:
    def printed(label: str) -> str | None:
        match = re.search(rf"^ *{label}: *(.+)", tools, re.MULTILINE)
        return match[1].strip() if match else None

    found = {
        "perftest": printed("Version"),
        "architecture": printed("Architecture"),
        "cpu": printed("Model name"),
    }
    if host is None:
        return found
    port = _port(host.ports[0]) if host.ports else None
    return {
        **found,
        "cpus": len(host.cpus),
        **_fields(host, _HOST_FIELDS),
        "rails": len(host.ports),
        "port": port,
    }


def _port(port: Port) -> dict[str, Any]:
    return {
        "usable": port.problem is None,
        **_fields(port, _PORT_FIELDS),
        "pcie": _fields(port.pcie, _PCIE_FIELDS) if port.pcie else None,
        "limits": _fields(port.capabilities, _LIMITS),
    }


def _test(results: Results, row: Row, exit_statuses: Sequence[int | None]) -> dict[str, Any]:
    test: dict[str, Any] = {
        "command": row.command,
        "unit": row.unit,
        "rdmalab": row.ours,
        "perftest": row.perftest,
        "difference_percent": row.difference_percent,
        "perftest_exit_status": dict(zip(_ROLES, exit_statuses)),
        "failed_in": [
            failure.phase
            for one in results.experiments
            if one.name == row.command
            for failure in one.failures
        ],
    }
    if entry := entry_of(results, row.command):
        gid = next((flow.path.from_gid for flow in entry.flows if flow.path), None)
        test.update(_fields(entry, ("status", "errors", "cpu_limited")), gid_type=gid.type if gid else None)
        test["settings"] = {key: entry.parameters.get(key) for key in _SETTINGS}
    return test


def _fields(value: object, names: Sequence[str]) -> dict[str, Any]:
    return {name: getattr(value, name) for name in names}


def _without_names(value: Any, hosts: Sequence[str]) -> Any:
    """A kernel or a driver that was built on a host may have that host's name in its version."""
    if isinstance(value, dict):
        return {key: _without_names(item, hosts) for key, item in value.items()}
    for name in (*hosts, *(host.partition(".")[0] for host in hosts)):
        if isinstance(value, str) and not name.isdigit():
            value = re.sub(rf"(?i)(?<![a-z0-9]){re.escape(name)}(?![a-z0-9])", "HOST", value)
    return value
