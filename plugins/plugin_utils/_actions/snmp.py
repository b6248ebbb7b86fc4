"""Walks switches with net-snmp from the control node, side by side.

net-snmp gets the credentials in a configuration file that exists only in memory. They are never on a command line,
in the environment, on a disk or in a task's result.
"""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .._rdmalab.errors import RdmalabError
from .._rdmalab.fabric.folder import SNMP_FILE
from .._rdmalab.fabric.names import printable
from .._rdmalab.fabric.signals.sweep import CLOCK
from .._rdmalab.text import listed
from .answers import QueryAnswer

_AT_ONCE = 32
_LONGEST_WALK_S = 120
_LEAST_PASSWORD = 8  # SNMPv3's own rule.
_PROTOCOLS = {
    "auth": ("SHA", "SHA-224", "SHA-256", "SHA-384", "SHA-512", "MD5"),
    "privacy": ("AES", "AES-192", "AES-256", "DES"),
}
_SETTINGS = {
    "community": "defCommunity",
    "user": "defSecurityName",
    "auth": "defAuthType",
    "auth_password": "defAuthPassphrase",
    "privacy": "defPrivType",
    "privacy_password": "defPrivPassphrase",
    "context": "defContext",
}
_KEYS = (*_SETTINGS, "address", "port", "transport")
# Numeric names, whole strings in hexadecimal on one line, and no MIBs to load.
_OPTIONS = ("-Onetx", "--hexOutputLength=0", "-m", "", "-M", os.devnull, "-Cr64", "-t", "2", "-r", "2")


@dataclass(frozen=True)
class SnmpAgent:
    address: str  # As net-snmp writes it.
    settings: str = field(repr=False)

    @classmethod
    def of(cls, switch: str, variables: Mapping[str, Any]) -> SnmpAgent:
        """No message repeats a value, since a mistyped one may be a password."""
        given, place = variables["rdmalab_snmp"], f"rdmalab_snmp of {switch}"
        if not isinstance(given, Mapping) or ("community" in given) == ("user" in given):
            raise RdmalabError(f"{place} must be a mapping with either `community` (v2c) or `user` (v3).")
        if not given.keys() <= set(_KEYS):
            raise RdmalabError(f"{place} has a key other than {listed(_KEYS, len(_KEYS))}.")
        values = {key: str(value) for key, value in given.items()}
        if not all(value and value.isprintable() for value in values.values()):
            raise RdmalabError(f"{place} has a value that is empty, or that has a line break in it.")
        host = values.pop("address", str(variables.get("ansible_host", switch)))
        port = values.pop("port", "161")
        transport = values.pop("transport", "udp").lower()
        if transport not in ("udp", "tcp"):
            raise RdmalabError(f"{place}: `transport` must be udp or tcp.")
        if not re.fullmatch(r"[\w:][\w.:%-]*", host) or not re.fullmatch(r"[0-9]{1,5}", port):
            raise RdmalabError(
                f"{place} needs a host name or an IP address in `address`, and a number in `port`."
            )
        lines = _version_3(values, place) if "user" in values else ["defVersion 2c"]
        lines += (f"{_SETTINGS[key]} {_quoted(value)}" for key, value in values.items())
        return cls(
            f"{transport}6:[{host}]:{port}" if ":" in host else f"{transport}:{host}:{port}",
            "\n".join([*lines, ""]),
        )


def snmp_agents(switches: Sequence[str], hostvars: Mapping[str, Mapping[str, Any]]) -> dict[str, SnmpAgent]:
    """Of those switches that have `rdmalab_snmp`."""
    found = ((name, hostvars[name]) for name in switches)
    return {name: SnmpAgent.of(name, its) for name, its in found if its.get("rdmalab_snmp")}


def walk_switches(agents: Mapping[str, SnmpAgent], oids: Sequence[str]) -> dict[str, QueryAnswer]:
    tool = shutil.which("snmpbulkwalk")
    if tool is None:
        missing = "SNMP cannot be read: install net-snmp's snmpbulkwalk (Debian's snmp) on the control node."
        return dict.fromkeys(agents, QueryAnswer(problems=(missing,)))
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        return dict(zip(agents, pool.map(lambda agent: _walk(tool, agent, oids), agents.values())))


def _version_3(values: dict[str, str], place: str) -> list[str]:
    """It also fills in the protocols that `values` leaves out."""
    for key, choices in _PROTOCOLS.items():
        if key in values or f"{key}_password" in values:
            values[key] = values.get(key, choices[0]).upper()
            if values[key] not in choices:
                raise RdmalabError(f"{place}: `{key}` must be one of {', '.join(choices)}.")
            if len(values.get(f"{key}_password", "")) < _LEAST_PASSWORD:
                raise RdmalabError(f"{place}: `{key}_password` needs at least {_LEAST_PASSWORD} characters.")
    if "privacy" in values and "auth" not in values:
        raise RdmalabError(f"{place}: `privacy_password` needs `auth_password` too.")
    level = "authPriv" if "privacy" in values else "authNoPriv" if "auth" in values else "noAuthNoPriv"
    return ["defVersion 3", f"defSecurityLevel {level}"]


def _quoted(value: str) -> str:
    return value if re.fullmatch(r"[\w-]+", value) else '"' + re.sub(r'(["\\])', r"\\\1", value) + '"'


def _walk(tool: str, agent: SnmpAgent, oids: Sequence[str]) -> QueryAnswer:
    outputs = []
    with tempfile.TemporaryDirectory() as folder, os.fdopen(os.memfd_create("snmp.conf"), "w") as settings:
        settings.write(f"{agent.settings}noPersistentSave yes\nnoPersistentLoad yes\n")
        settings.flush()
        Path(folder, "snmp.conf").symlink_to(f"/proc/self/fd/{settings.fileno()}")
        Path(folder, "cert_indexes").mkdir()  # Or the tool makes it, and says so.
        environment = {**os.environ, "SNMPCONFPATH": folder, "SNMP_PERSISTENT_DIR": folder}
        for oid in oids:
            try:
                done = subprocess.run(
                    [tool, *_OPTIONS, agent.address, oid],
                    env=environment,
                    pass_fds=[settings.fileno()],
                    capture_output=True,
                    timeout=_LONGEST_WALK_S,
                    check=False,
                )
            except subprocess.TimeoutExpired:
                return QueryAnswer(problems=(f"SNMP did not finish a walk in {_LONGEST_WALK_S} s.",))
            if done.returncode:
                return QueryAnswer(problems=(_complaint(done.stderr, agent),))
            outputs.append(done.stdout)
    return QueryAnswer({SNMP_FILE: b"".join(outputs), CLOCK: f"{time.time()}\n".encode()})


def _complaint(errors: bytes, agent: SnmpAgent) -> str:
    # A line about the configuration might quote it.
    lines = [
        line for line in errors.decode(errors="replace").splitlines() if line and "snmp.conf" not in line
    ]
    said = printable(lines[0] if lines else "no reason given").replace(f" from {agent.address}", "")
    return f"SNMP failed: {said[:200].rstrip('.')}. Check the switch's address and its rdmalab_snmp."
