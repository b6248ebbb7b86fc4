"""The metrics that we export, and Prometheus' text format.

A metric's labels name a run, a host, a port or a cable, and never a pair or an experiment, so that series grow only
with the fabric.
prometheus_client is not used, because `report` runs in Ansible's own Python, and because a site's
`rdmalab_wheels` folder would lack it.
"""

from __future__ import annotations

import enum
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Literal

from ..model.fleet import Endpoint, Host
from ..model.open_faults import PartEnd, Repair
from .phrases import printable

STATES = ("running", "passed", "failed", "error", "not_run")
End = Literal["from", "to"]
ENDS: tuple[End, ...] = ("from", "to")
BYTES_PER_GIGABIT = 1e9 / 8


class Metric(enum.Enum):
    """Each is exported as `rdmalab_` and its name in lower case. A name that ends in TOTAL is a counter."""

    RUN_STATE = "1 for the state that the run is in, and 0 for the others."
    RUN_START_TIMESTAMP_SECONDS = "When the run was submitted."
    RUN_UPDATE_TIMESTAMP_SECONDS = "When these metrics were taken, or when the run ended."
    RUN_PROGRESS_RATIO = "How much of the run is done."
    RUN_FINDINGS = "The run's findings, by severity."
    RUN_PLANNED_PORTS = "The ports that the run was to test."
    RUN_TESTED_PORTS = "The ports that moved traffic."
    OPEN_FAULTS = "The faults of the results folder that no later run has cleared."
    FAULT_OPEN = "1 for each cable or part with an open fault."
    HOST_BAD = "1 for each host with an open fault that makes it bad."
    HOST_UP = "1 while the host's follower takes part in the run."
    HOST_VERDICT = "1 for the run's verdict on the host, and 0 for the others."
    PORT_INFO = "The device that is the host's rail."
    PORT_CABLE_INFO = "The port's GUID, and the switch port that it is cabled to."
    PORT_LINK_BYTES_PER_SECOND = "The rate of the port's link."
    PORT_PAYLOAD_BYTES_TOTAL = "The measured payload of the flows that have the port at this end."
    PORT_RATE_BYTES_PER_SECOND = "The latest rate of the flows that have the port at this end."
    PORT_BEST_RATE_BYTES_PER_SECOND = "The port's mean rate in the traffic entry where that was highest."
    PORT_WORST_LATENCY_SECONDS = "The highest 99th percentile that any traffic entry measured from the port."
    PORT_ERRORS_TOTAL = "The errors of the flows that have the port at either end."
    PORT_OUTAGES_TOTAL = "The outages of the flows that have the port at either end."
    PORT_HARDWARE_EVENTS_TOTAL = "How much one of the port's own counters rose in the run."
    PORT_BLAMED = "1 if the run found the fault in this port."
    LINK_WATCHED = "1 if this end of a cable gave its error counters before and after the load."
    LINK_RAW_BIT_ERROR_RATIO = "The share of the bits arriving at this end that FEC corrected."
    LINK_EFFECTIVE_BIT_ERROR_RATIO = (
        "The errors that FEC could not correct, for each bit arriving at this end."
    )
    LINK_RECEIVED_LIGHT_DBM = "The light on this end's weakest lane."
    LINK_LIMIT_USED_RATIO = "How much of its nearest limit this end has used. Over 1 is past it."
    SWITCH_CABLE_INFO = "A cable between two switches."
    SWITCH_LINK_CARRIED_RATIO = (
        "What one direction of such a cable carried in a scan, as a share of a healthy link."
    )


class Exposition:
    """The samples of one metrics.prom."""

    def __init__(self, benchmark: str, state: str, started_at: float, updated_at: float) -> None:
        self._benchmark = _label("benchmark", benchmark)
        self._samples: dict[Metric, dict[str, float]] = defaultdict(dict)
        self._ports: dict[Endpoint, str] = {}
        self.add_choice(Metric.RUN_STATE, "state", STATES, state)
        self.add(Metric.RUN_START_TIMESTAMP_SECONDS, started_at)
        self.add(Metric.RUN_UPDATE_TIMESTAMP_SECONDS, updated_at)

    def add(self, metric: Metric, value: float, port: Endpoint | None = None, **labels: str) -> None:
        text = self._benchmark if port is None else self._labels_of(port)
        for name, said in labels.items():
            text += f",{_label(name, said)}"
        self._samples[metric][text] = value

    def add_choice(
        self, metric: Metric, label: str, choices: Iterable[str], chosen: str, **labels: str
    ) -> None:
        for choice in choices:
            self.add(metric, choice == chosen, None, **labels, **{label: choice})

    def add_devices(self, fleet: Iterable[Host]) -> None:
        for host in fleet:
            for rail, port in enumerate(host.ports):
                end = Endpoint(host.name, rail)
                self.add(Metric.PORT_INFO, 1, end, device=port.name)
                if port.link_gbps:
                    self.add(Metric.PORT_LINK_BYTES_PER_SECOND, port.link_gbps * BYTES_PER_GIGABIT, end)

    def add_repairs(self, repairs: Iterable[Repair]) -> None:
        """They go into every run's metrics, so that no run makes an alert about them end."""
        still_open = [one for one in repairs if one.state == "open"]
        self.add(Metric.OPEN_FAULTS, sum(1 + len(one.other_ids) for one in still_open))
        for one in still_open:
            a, b = one.part.a or PartEnd(""), one.part.b or PartEnd("")
            ends = {"a_device": a.device, "a_port": a.port, "b_device": b.device, "b_port": b.port}
            self.add(Metric.FAULT_OPEN, 1, None, id=one.id, symptom=one.symptom, rack=a.rack or "", **ends)
            for host in one.bad_hosts:
                self.add(Metric.HOST_BAD, 1, host=host)

    def add_ends(self, metric: Metric, port: Endpoint, values: Mapping[End, float]) -> None:
        for end, value in values.items():
            self._samples[metric][f'{self._labels_of(port)},end="{end}"'] = value

    def render(self) -> bytes:
        lines = []
        for metric in filter(self._samples.__contains__, Metric):
            name = name_of(metric)
            kind = "counter" if name.endswith("_total") else "gauge"
            lines += [f"# HELP {name} {metric.value}", f"# TYPE {name} {kind}"]
            lines += [f"{name}{{{labels}}} {value:.15g}" for labels, value in self._samples[metric].items()]
        return "\n".join([*lines, ""]).encode()

    def _labels_of(self, port: Endpoint) -> str:
        if (labels := self._ports.get(port)) is None:
            labels = self._ports[port] = f'{self._benchmark},{_label("host", port.host)},rail="{port.rail}"'
        return labels


def name_of(metric: Metric) -> str:
    return f"rdmalab_{metric.name.lower()}"


def _label(name: str, value: str) -> str:
    escaped = printable(value).replace("\\", "\\\\").replace('"', '\\"')
    return f'{name}="{escaped}"'
