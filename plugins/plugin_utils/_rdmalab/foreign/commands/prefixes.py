"""What stands before the program: sudo, numactl, mpirun, environment variables and the like."""

from __future__ import annotations

import re
import shlex
from collections.abc import Sequence

from ...errors import RdmalabError
from ...text import counted
from .options import Flag, Option
from .translation import RAILS_FOR_RANKS, Translation
from .words import LONG_DASH, base_name, blanks_in

_WITHOUT_EFFECT = ("sudo", "env", "time", "nohup", "exec", "stdbuf", "nice", "timeout", "watch")
_PINNING = ("numactl", "taskset")
_LAUNCHERS = ("mpirun", "mpiexec", "srun")
_PREFIXES = (*_WITHOUT_EFFECT, *_PINNING, *_LAUNCHERS, "ip")
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)
_CORES = r"all|[!+]?[0-9][0-9,:-]*|(0x)?[0-9a-fA-F,]+|netdev:\S+"
# What each program takes besides flags. Any other word would be another program.
_VALUES = {
    **dict.fromkeys(_PINNING, _CORES),
    **dict.fromkeys(("nice", "watch"), r"[0-9.]+"),
    "timeout": r"[0-9.]+[smhd]?|[A-Z]{3,9}[12]?",
}
_ENTERED_BY_IP = {"vrf": "VRF", "netns": "network namespace"}
_RANKS = re.compile(r"(?:^| )(?:--?np[ =]?|--?n[ =]?|--ntasks[ =])([0-9]{1,9})(?= |$)")

_NCCL_KEYS = {
    "NCCL_IB_GID_INDEX": "gid_index",
    "NCCL_IB_TC": "traffic_class",
    "NCCL_IB_SL": "service_level",
    "NCCL_IB_TIMEOUT": "timeout",
    "NCCL_IB_RETRY_CNT": "retries",
}
_REFUSED_VARIABLES = {
    "NCCL_TESTS_MIN_BW": "it limits the mean over all sizes. Use rdmalab_set=expect.bus_gbps.min=N, in Gb/s",
    "NCCL_TESTS_SPLIT": "each rail already runs a collective of its own. Remove it",
    "NCCL_TESTS_SPLIT_MASK": "each rail already runs a collective of its own. Remove it",
}
_HARMLESS_VARIABLES = re.compile(r"PATH|LD_LIBRARY_PATH|NCCL_DEBUG\w*")


def may_start_a_command(word: str) -> bool:
    return base_name(word) in _PREFIXES or bool(_ASSIGNMENT.fullmatch(word))


def read_prefix(translation: Translation, *, is_nccl: bool) -> None:
    for name, words in _parts(translation.command.prefix):
        typed = shlex.join([name, *words])
        if name in _LAUNCHERS:
            _read_launcher(translation, name, words, is_nccl)
            continue
        if name == "ip":
            _read_ip(translation, words)
            continue
        for word in words:
            if _ASSIGNMENT.fullmatch(word):
                _read_variable(translation, word, is_nccl)
            elif not word.startswith("-") and not _is_value(word, name):
                raise RdmalabError(
                    f"{word}: cannot be honoured before the program: remove it. The inventory says where to run"
                )
        if name in _PINNING:
            translation.warn(
                f"`{typed}` is not used. Each rail's thread is pinned to a core near its own card. "
                "To choose the cores, set `cpus` with rdmalab_set."
            )


def _is_value(word: str, program: str) -> bool:
    return program in _VALUES and bool(re.fullmatch(_VALUES[program], word) or blanks_in(word))


def _read_ip(translation: Translation, words: Sequence[str]) -> None:
    if len(words) != 3 or words[0] not in _ENTERED_BY_IP or words[1] != "exec":
        raise RdmalabError("ip: cannot be honoured before the program: remove it")
    translation.warn(
        f"The {_ENTERED_BY_IP[words[0]]} {words[2]} is not entered. The followers run where Ansible starts them, "
        "and use the addresses of the RDMA ports that they see there."
    )


def _parts(prefix: Sequence[str]) -> list[tuple[str, list[str]]]:
    """Each command of the prefix, with its words. Variables at the start are as if `env` stood before them."""
    parts: list[tuple[str, list[str]]] = [("env", [])]
    for word in prefix:
        ip_goes_on = parts[-1][0] == "ip" and len(parts[-1][1]) < 3
        if base_name(word) in _PREFIXES and not _ASSIGNMENT.fullmatch(word) and not ip_goes_on:
            parts.append((base_name(word), []))
        else:
            parts[-1][1].append(word.replace(LONG_DASH, "-"))
    return parts


def _read_launcher(translation: Translation, name: str, words: Sequence[str], is_nccl: bool) -> None:
    if not is_nccl:
        raise RdmalabError(
            f"{name}: cannot be honoured with perftest: remove it. Both ends are started for you"
        )
    hosts = len(translation.hosts)
    ranks = _RANKS.search(" ".join(words))
    if ranks and (int(ranks[1]) % hosts or not int(ranks[1])):
        raise RdmalabError(
            f"{name} {ranks[0].strip()}: cannot be honoured, because the ranks do not divide among the run's "
            f"{counted(hosts, 'host')}. Choose the hosts with --limit, or remove {name} and its options"
        )
    for before, word in zip(["", *words], words):
        # Open MPI's `-x NAME=1`, MPICH's `-genv NAME=1` and Slurm's `--export=ALL,NAME=1`.
        if word.startswith("--export=") or before == "--export":
            for part in re.split(r",(?=\w+=)", word.removeprefix("--export=")):
                if _ASSIGNMENT.fullmatch(part):
                    _read_variable(translation, part, is_nccl)
        elif _ASSIGNMENT.fullmatch(word):
            _read_variable(translation, word, is_nccl)
        elif word in _NCCL_KEYS or word in _REFUSED_VARIABLES:
            raise RdmalabError(f"{word}: its value is not known here: write {word}=VALUE")
    translation.warn(
        f"{name} is not run, and its options choose no hosts. Each of the run's {hosts} hosts is one rank."
        + (f" {RAILS_FOR_RANKS}" if ranks and int(ranks[1]) > hosts else "")
    )


def _read_variable(translation: Translation, word: str, is_nccl: bool) -> None:
    name, _, value = word.partition("=")
    option = Option(Flag((name,), "", True, _REFUSED_VARIABLES.get(name, "")), value, word)
    is_used = is_nccl and name in _NCCL_KEYS
    translation.take([option], () if is_used else (name,))
    if is_used:
        if value != "-1" and not blanks_in(value):  # With -1, NCCL chooses, as we do.
            translation.put(_NCCL_KEYS[name], option.integer(), name)
    elif not _HARMLESS_VARIABLES.fullmatch(name):
        advice = (
            "" if name.startswith("NCCL_") else " To give the followers a variable, use rdmalab_environment."
        )
        translation.warn(f"The variable {name} is not used.{advice}")
