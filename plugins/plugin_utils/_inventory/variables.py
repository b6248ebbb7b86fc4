"""The rdmalab_ variables: their forms as people type them, and what an inventory may not say."""

from __future__ import annotations

import contextlib
import difflib
import functools
import ipaddress
import json
import re
import typing
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal

from ansible.module_utils.common.arg_spec import ArgumentSpecValidator

from .._deployment.collection import role_variables
from .._rdmalab.benchmark import units
from .._rdmalab.errors import RdmalabError
from .._rdmalab.model.benchmark import Transport
from .._rdmalab.model.open_faults import Location
from .._rdmalab.model.topology import Topology
from .._rdmalab.text import listed

HOST_VARIABLES = (
    "rdmalab_rack",
    "rdmalab_unit",
    "rdmalab_devices",
    "rdmalab_addresses",
    "rdmalab_link_rate",
    "rdmalab_python",
    "rdmalab_environment",
)
_SPECS = role_variables("run")
RUN_VARIABLES = tuple(name for name in _SPECS if name not in HOST_VARIABLES)
PLAYBOOK_VARIABLES = (
    "rdmalab_hosts",
    "rdmalab_run",
    "rdmalab_force",
    "rdmalab_prefix",
    "rdmalab_remove_node_check",
    "rdmalab_accept",
    "rdmalab_burn_in",
    "rdmalab_drain_limit",
    "rdmalab_slurm_host",
    "rdmalab_result",
    "rdmalab_adaptive_routing",
    "rdmalab_snmp",
)
_NAMES_SHOWN = 4
_LEAST_PATIENCE_S = 10  # Heartbeats can be 4 s apart.
_MOST_PATIENCE_S = 24 * 3600


def words(value: object) -> tuple[str, ...]:
    """A list, which INI files and `-e` give as `a,b` or `[a, b]`."""
    items = value if isinstance(value, (list, tuple)) else re.split(r"[\s,\[\]'\"]+", str(value or ""))
    return tuple(str(item) for item in items if item != "")


def transports(value: object) -> tuple[Transport, ...]:
    chosen = tuple(dict.fromkeys(word.lower() for word in words(value)))
    if not chosen or not set(chosen) <= set(typing.get_args(Transport)):
        raise RdmalabError(f"rdmalab_transport is {value!r}. Use verbs, tcp, or both in order: verbs,tcp.")
    return typing.cast("tuple[Transport, ...]", chosen)


def tunnel(value: object) -> bool | Literal["auto"]:
    return _switch("rdmalab_tunnel", value)


def _switch(name: str, value: object) -> bool | Literal["auto"]:
    try:
        return "auto" if str(value).lower() == "auto" else units.parse_boolean(value)
    except RdmalabError:
        raise RdmalabError(f"{name} is {value!r}. Use auto, true or false.") from None


def tolerance(value: object) -> float:
    return _parse("rdmalab_tolerance", units.parse_percentage, value) / 100


def idle_limit_s(value: object) -> float:
    return _parse("rdmalab_idle_limit", units.parse_duration, value)


def patience_s(value: object) -> float | None:
    if value in (None, ""):
        return None
    seconds = _parse("rdmalab_patience", units.parse_duration, value)
    if not _LEAST_PATIENCE_S <= seconds <= _MOST_PATIENCE_S:
        raise RdmalabError(f"rdmalab_patience is {value!r}. Use a time from 10s to 24h, such as 5m.")
    return seconds


def burn_in_s(value: object) -> float:
    return _parse("rdmalab_burn_in", units.parse_duration, value) if value else 0


def accepted(value: object) -> dict[str, str]:
    """The reason for each id."""
    if not isinstance(value, Mapping) and value:
        raise RdmalabError(
            f"rdmalab_accept is {value!r}. Give each id with its reason, in a file or as "
            """-e '{"rdmalab_accept": {"slow-3fa9c21b07": "A new cable is on order."}}'."""
        )
    reasons = {
        str(id_).strip(): str(reason or "").strip()
        for id_, reason in (value.items() if isinstance(value, Mapping) else ())
    }
    if bare := [id_ for id_, reason in reasons.items() if not reason]:
        raise RdmalabError(
            f"rdmalab_accept gives no reason for {listed(bare)}. The sign-off shows one for each."
        )
    return reasons


def _parse(name: str, parse: Callable[[object], float], value: object) -> float:
    try:
        return parse(value)
    except RdmalabError as error:
        raise RdmalabError(f"{name}: {error}.") from None


def rack(value: object) -> str | None:
    return None if value in (None, "") else str(value)


def unit(value: object) -> int | None:
    if value in (None, ""):
        return None
    if not (height := re.fullmatch(r"(?:R?U ?)?(\d{1,3})", str(value).strip(), re.IGNORECASE)):
        raise RdmalabError(f"rdmalab_unit is {value!r}. Give the height in the rack, such as 12 or U12.")
    return int(height[1])


def locations(
    followers: Mapping[str, Mapping[str, Any]], hostvars: Mapping[str, Any], topology: Topology | None
) -> dict[str, Location]:
    """Of the followers, and of the topology's switches that the inventory has under the same name."""
    switches = {
        one.name: hostvars[one.name]
        for one in (topology.switches if topology else ())
        if one.name in hostvars
    }
    found = {}
    for name, its in {**switches, **followers}.items():
        try:
            found[name] = Location(rack(its.get("rdmalab_rack")), unit(its.get("rdmalab_unit")))
        except RdmalabError as error:
            raise RdmalabError(f"{name}: {error}") from None
    return {name: location for name, location in found.items() if location != Location()}


def devices(value: object) -> tuple[str, ...] | None:
    for device in words(value):
        if not re.fullmatch(r"[\w.-]+(:[1-9]\d*)?", device):
            raise RdmalabError(f"rdmalab_devices has {device!r}. Write a port as mlx5_0 or mlx5_0:1.")
    return words(value) or None


def addresses(value: object) -> tuple[str, ...]:
    try:
        return tuple(str(ipaddress.ip_address(word)) for word in words(value))
    except ValueError as error:
        raise RdmalabError(f"rdmalab_addresses: {error}. Give one for each tcp rail.") from None


def link_rate_gbps(value: object) -> float | None:
    """Links are also named as 400G or 400GbE, which mean bits."""
    if value in (None, ""):
        return None
    try:
        rate = units.parse_rate(re.sub(r"(?<=\d)\s*(G|(?i:GbE))\s*$", "Gb/s", str(value)))
    except RdmalabError:
        rate = None
    if rate is None or rate.unit != "gbps" or rate.value < 1:
        raise RdmalabError(f"rdmalab_link_rate is {value!r}. Write one rate in bits, such as 400Gb/s.")
    return rate.value


def read_inventory(hostvars: Mapping[str, Any], followers: Iterable[str]) -> dict[str, dict[str, Any]]:
    """Return each follower's variables, or raise one error with everything that is wrong in them."""
    found, names = {}, set()
    for follower in followers:
        variables = hostvars[follower]
        ours = [name for name in variables if name.startswith("rdmalab_")]
        names.update(ours)
        found[follower] = {name: variables[name] for name in ours if name in RUN_VARIABLES + HOST_VARIABLES}
    problems = [*misspellings(names), *_disagreements(found), *_bad_values(found)]
    if problems:
        raise RdmalabError("\n".join(problems))
    return found


def misspellings(names: Iterable[str]) -> Iterable[str]:
    """Names that are nothing like ours may be the user's own."""
    known = [name.removeprefix("rdmalab_") for name in RUN_VARIABLES + HOST_VARIABLES + PLAYBOOK_VARIABLES]
    for name in sorted(names):
        word = name.removeprefix("rdmalab_")
        close = difflib.get_close_matches(word, known, n=1, cutoff=0.85)
        if close and word not in known:
            yield f"{name} is not a variable of rdmalab.bench. Did you mean rdmalab_{close[0]}?"


def _disagreements(found: Mapping[str, Mapping[str, Any]]) -> Iterable[str]:
    for name in RUN_VARIABLES:
        holders: dict[str, list[str]] = {}
        for follower, variables in found.items():
            holders.setdefault(_spelling(variables.get(name)), []).append(follower)
        if len(holders) > 1:
            sides = "; ".join(
                f"{value[:60]} on {listed(hosts, _NAMES_SHOWN)}" for value, hosts in holders.items()
            )
            yield f"{name} is for the whole run, but it is {sides}. Set it for all followers, or with -e."


def _spelling(value: object) -> str:
    """One text for the forms that a value takes in YAML and in INI."""
    if value is None:
        return "unset"
    if isinstance(value, Mapping):
        return json.dumps(dict(value), default=str)
    with contextlib.suppress(RdmalabError):
        return str(units.parse_boolean(value)).lower()
    return ",".join(words(str(value)))


def _bad_values(found: Mapping[str, Mapping[str, Any]]) -> Iterable[str]:
    problems: dict[tuple[str, str], list[str]] = {}  # Most hosts share their values, so each is checked once.
    hosts_by_problem: dict[str, list[str]] = {}
    for follower, variables in found.items():
        for name, value in variables.items():
            key = name, repr(value)
            if key not in problems:
                problems[key] = _problems_of(name, value)
            for problem in problems[key]:
                hosts_by_problem.setdefault(problem, []).append(follower)
    return (f"{listed(hosts, _NAMES_SHOWN)}: {problem}" for problem, hosts in hosts_by_problem.items())


def _problems_of(name: str, value: object) -> list[str]:
    try:
        readers: dict[str, Callable[[object], object]] = {
            "rdmalab_unit": unit,
            "rdmalab_devices": devices,
            "rdmalab_switch_counters": functools.partial(_switch, name),
            "rdmalab_addresses": addresses,
            "rdmalab_link_rate": link_rate_gbps,
        }
        readers.get(name, words)(value)
    except RdmalabError as error:
        return [str(error)]
    validator = ArgumentSpecValidator(
        {name: {key: said for key, said in _SPECS[name].items() if key in ("type", "choices")}}
    )
    return list(validator.validate({name: value}).error_messages)
