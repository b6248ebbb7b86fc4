"""Which port of a device a plan's name means. A topology lists only the ports that are up, so this goes by rule."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping

from .devices import stem

_NUMBERED = re.compile(r"([a-z]*(?:[ -]?port)?)[ #.-]*([0-9]{1,5}(?:[/:.sp_-][0-9]{1,3}){0,2})")
_ANY_PORT = ("", "port", "p")
_INFINIBAND = (*_ANY_PORT, "ib", "sw", "ib port", "osfp", "qsfp", "swp")


def _parts(name: str) -> tuple[str, list[int]] | None:
    match = _NUMBERED.fullmatch(name.lower())
    return (match[1].strip(), [int(digits) for digits in re.findall(r"[0-9]+", match[2])]) if match else None


def infiniband_ports(names: Iterable[str]) -> dict[str, str]:
    """The number of each of one switch's ports, from `21`, `Port 21`, `1/21`, `17/1`, `IB1/17/1` or `sw17p1`.

    Two numbers are a cage and one of its two ports, as on a QM9700. But where the first is always 1 they are a slot and
    a port, as on a QM8700. The two ways agree on 1/1 and 1/2.
    """
    numbers = {name: parts[1] for name in names if (parts := _parts(name)) and parts[0] in _INFINIBAND}
    has_cages = any(len(its) == 2 and its[0] != 1 for its in numbers.values())
    found = {}
    for name, (*before, last) in numbers.items():
        if not before or (before == [1] and not has_cages):
            found[name] = str(last)
        elif last in (1, 2) and before[-1] and before[:-1] in ([], [1]):
            found[name] = str(2 * before[-1] - 2 + last)
    return found


def ethernet_ports(names: Collection[str], known: Mapping[str, str]) -> dict[str, str]:
    """The switch's own name for each of `names` that is a port of the fabric, and not its management port.

    `known` has its own name for each name that it is known to use, in lower case. `Eth1/3` is `Ethernet1/3`, `Port 21`
    is `swp21`, and the label `17/1` is `swp17s0`.
    """
    series = Counter(
        re.sub(r"[0-9]+", "#", own if own.lower() == name else name) for name, own in known.items()
    )
    # An alias is the number on the front panel, and the name behind it may count lanes.
    aliases = {stem(name) for name, own in known.items() if own.lower() != name}
    forms = sorted(series, key=lambda form: (form not in aliases, -series[form]))
    counts_from_0 = any(name.endswith("/0") for name in names)
    found = {}
    for name in names:
        plain = name.lower().replace(" ", "")
        prefix, numbers = _parts(name) or ("?", [])
        for form in sorted(forms, key=lambda form: form.lower() != stem(plain)):
            fits = prefix in _ANY_PORT or (form.lower().startswith(prefix) and plain != "eth0")
            if form.lower() == stem(plain):
                digits = [int(each) for each in re.findall(r"[0-9]+", plain)]
            elif fits and form.count("#") == len(numbers):
                is_label = form.endswith("s#") and "/" in name and not counts_from_0
                digits = [*numbers[:-1], numbers[-1] - is_label]
            else:
                continue
            own = (
                form.replace("{", "{{")
                .replace("}", "}}")
                .replace("#", "{}")
                .format(*digits, *"#" * len(form))
            )
            found[name] = known.get(plain) or known.get(own.lower(), own)
            break
    return found


def host_port_name(device: str, port: str) -> str:
    """`mlx5_0` from `gpu1 mlx5_0`, `mlx5_0 P1` or `MLX5_0/1`, and `mlx5_0:2` from `mlx5_0/2`."""
    name = port.lower().removeprefix(f"{device.lower()} ")
    numbered = re.fullmatch(r"([a-z][a-z0-9]*_\w+)(?:[:/]| ?p(?:ort)? ?)([12])", name)
    return name if numbered is None else numbered[1] + (":2" if numbered[2] == "2" else "")


def is_ordinal(host_port: str) -> bool:
    """Whether it counts a host's cards in their order, as NVIDIA's `3` and `rail5` do."""
    return bool(re.fullmatch(r"(?:rail|hca)?[ _-]?[0-9]+", host_port))


def looks_like_a_hosts(port: str) -> bool:
    return bool(
        re.match(
            r"mlx[0-9]|bnxt|irdma|ionic|roce|rdma|ib[0-9ps]|en[ops]|eth[0-9]+$|rail|hca|nic", port.lower()
        )
    )
