"""A first run on hardware: the same few tests by us and by perftest, on rail 0 of one pair of hosts."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from ..benchmark.problems import Problems
from ..benchmark.settings import read_settings
from ..foreign.commands.command import translate
from ..model.fleet import Gid, Host, ip_address
from ..model.results import EntryResult, Results
from ..planning.reach import pkey_index
from ..text import counted, listed, number

Unit = Literal["Gb/s", "M messages/s", "us, median"]
CommandAnswer = Mapping[str, Any]  # What ansible.builtin.command returns. `stdout` has perftest's errors too.

TESTS: dict[str, Unit] = {
    "ib_write_bw -q 4 -D 4": "Gb/s",
    "ib_read_bw -q 4 -D 4": "Gb/s",
    "ib_send_bw -q 4 -D 4": "Gb/s",
    "ib_write_bw -s 64 -l 32 -D 4": "M messages/s",
    "ib_write_lat": "us, median",
    "ib_read_lat": "us, median",
    "ib_send_lat": "us, median",
}
# Of a site's defaults, these choose the path, and perftest is given them too. The rest would change only our side.
_PATH_KEYS = ("mtu", "gid_index", "gid_subnet", "pkey", "service_level", "traffic_class", "dscp")
# perftest's heading for each figure, and the factor to our unit. Its MB is 2**20 bytes, as its MiB is.
_COLUMNS: dict[Unit, tuple[str, float]] = {
    "Gb/s": (r"BW average\[Mi?B/sec\]", 8 * 2**20 / 1e9),
    "M messages/s": (r"MsgRate\[Mpps\]", 1),
    "us, median": (r"t_typical\[usec\]", 1),
}


@dataclass(frozen=True)
class Row:
    command: str
    unit: Unit
    ours: float | None  # None, here and in the next: that side gave no figure.
    perftest: float | None

    @property
    def difference_percent(self) -> float | None:
        return None if self.ours is None or not self.perftest else 100 * (self.ours / self.perftest - 1)


def our_benchmark(hosts: Sequence[str], defaults: object) -> dict[str, Any]:
    problems = Problems()
    given = read_settings(defaults, "rdmalab_defaults", problems)
    problems.raise_errors()
    path = {key: str(given[key]) for key in _PATH_KEYS if key in given and given[key].value is not None}
    experiments = [
        {
            "name": command,
            "traffic": [{**translate(command, "first_run", hosts, (), problems).entry, **path, "rails": 0}],
        }
        for command in TESTS
    ]
    return {"name": "first_run", "experiments": experiments}


def entry_of(results: Results, command: str) -> EntryResult | None:
    return next((one.traffic[0] for one in results.experiments if one.name == command and one.traffic), None)


def perftest_commands(results: Results, command: str) -> dict[str, list[str]]:
    """Each host's arguments, for the ports and the path that our own test used. The second host is the server."""
    client, server = results.followers
    fleet = {host.name: host for host in results.fleet}
    entry = entry_of(results, command)
    path = entry.flows[0].path if entry and entry.flows else None
    used = entry.parameters if entry else {}
    shared = [*command.split(), "-F", *(("-m", str(path.mtu)) if path else ())]
    if used.get("traffic_class"):
        shared.append(f"--tclass={used['traffic_class']}")
    if used.get("service_level"):
        shared += ["-S", str(used["service_level"])]

    def own(name: str, gid: Gid | None) -> Iterator[str]:
        for port in fleet[name].ports[:1] if name in fleet else ():
            yield from ("-d", port.device, "-i", str(port.number))
            if used.get("pkey") and (index := pkey_index(port, used["pkey"])):
                yield f"--pkey_index={index}"
        if gid:
            yield from ("-x", str(gid.index))

    from_gid, to_gid = (path.from_gid, path.to_gid) if path else (None, None)
    return {
        client: [*shared, *own(client, from_gid), _address(fleet.get(server), to_gid) or server],
        server: [*shared, *own(server, to_gid)],
    }


def _address(server: Host | None, gid: Gid | None) -> str | None:
    """perftest's two ends meet over TCP, and by default only on IPv4."""
    addresses = (server.default_address if server else None, str(ip_address(gid)) if gid else None)
    return next((address for address in addresses if address and ":" not in address), None)


def compare(results: Results, answers: Mapping[str, Sequence[CommandAnswer]]) -> list[Row]:
    """`answers` has each host's, in the order of TESTS."""
    rows = []
    for (command, unit), client, server in zip(TESTS.items(), *(answers[host] for host in results.followers)):
        # If our server did not start, the client may have met somebody else's.
        ended_well = client.get("rc") == server.get("rc") == 0
        theirs = perftest_figure(client["stdout"], unit) if ended_well else None
        rows.append(Row(command, unit, _our_figure(entry_of(results, command), unit), theirs))
    return rows


def _our_figure(entry: EntryResult | None, unit: Unit) -> float | None:
    if entry is None or entry.status != "passed":
        return None
    if unit == "us, median":
        return entry.latency_us.p50 if entry.latency_us else None
    return entry.gbps if unit == "Gb/s" else entry.ops_per_s and entry.ops_per_s / 1e6


def perftest_figure(output: str, unit: Unit) -> float | None:
    """The number under that unit's heading. Warnings may stand between the headings and the numbers."""
    table = re.search(r"^ *(#bytes.*)\n(?:.*\n)*?[ \t]*([0-9]+[ \t]+[0-9]+[ \t].*)", output, re.MULTILINE)
    if not table:
        return None
    wanted, factor = _COLUMNS[unit]
    for heading, value in zip(re.findall(r"#\w+|[^\s#][^\]]*\]", table[1]), table[2].split()):
        if re.fullmatch(wanted, heading) and re.fullmatch(r"[0-9]+\.?[0-9]*", value):
            return float(value) * factor or None  # It prints zero when it could not time the test.
    return None


def table(rows: Sequence[Row]) -> str:
    cells = [("Test", "Unit", "rdmalab", "perftest", "Difference")]
    for row in rows:
        difference = "-" if row.difference_percent is None else f"{row.difference_percent:+.1f}%"
        cells.append((row.command, row.unit, number(row.ours), number(row.perftest), difference))
    widths = [max(map(len, column)) for column in zip(*cells)]
    return "\n".join(
        "  ".join(f"{cell:{side}{width}}" for cell, side, width in zip(line, "<<>>>", widths))
        for line in cells
    )


def failures(rows: Sequence[Row], answers: Mapping[str, Sequence[CommandAnswer]]) -> Iterator[str]:
    """Why figures are missing, each cause once. These name hosts, so they are never for the file."""
    if missing := sum(row.ours is None for row in rows):
        yield f"rdmalab has no figure for {counted(missing, 'test')}. The run's findings say why."
    causes: dict[str, list[str]] = {}
    for place, row in enumerate(rows):
        if row.perftest is None:
            said = [
                f"On {host}, {_cause(its[place])}"
                for host, its in answers.items()
                if its[place].get("rc") != 0
            ]
            causes.setdefault(". ".join(said) or "Its output has none", []).append(f"`{row.command}`")
    for cause, commands in causes.items():
        yield f"perftest has no figure for {listed(commands)}. {cause}."


def _cause(answer: CommandAnswer) -> str:
    if answer.get("rc") == 124:  # The status of `timeout`.
        return "it did not end in time"
    said = " ".join(str(answer.get("stdout") or answer.get("msg") or "").split())
    return f"it ended with status {answer.get('rc')} and last said {said[-200:]!r}"
