"""Starts followers without Ansible, by parcels. module_utils/_parcel.py is what runs when one arrives."""

from __future__ import annotations

import base64
import json
import tempfile
import zipfile
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from ...module_utils import _parcel
from ...module_utils._errors import DeploymentError
from ...module_utils._host import Answer, HostRequest
from ...module_utils._kind import HostKind
from .introductions import no_route
from .supply import Supply

# Runs a parcel on some nodes, and returns what they printed. It raises DeploymentError if it can reach none.
Courier = Callable[[Path], str]
_CODE = ("_daemon", "_errors", "_host", "_kind", "_node_check", "_parcel", "_program", "_route", "_store")
_EVERY_PART = ("program", "wheels", "engine")


@dataclass
class Delivery:
    order: HostRequest
    key: str = field(repr=False)


class Parcels:
    def __init__(self, supply: Supply, courier: Courier, folder: Path, warn: Callable[[str], None]) -> None:
        """Parcels hold keys, so `folder` must be private."""
        self._supply, self._courier, self._folder, self._warn = supply, courier, folder, warn
        self._parts: dict[str, Path] = {}

    def start(self, deliveries: Mapping[str, Delivery], likely: HostKind | None) -> dict[str, str | None]:
        """Return for each node why its follower did not start, or None.

        One parcel is enough for hosts of the `likely` kind, and for those whose caches are filled.
        """
        if likely:
            self._try_to_add(likely, deliveries.values())
        answers = self._send("start", deliveries)
        by_kind = defaultdict(list)
        for node, answer in answers.items():
            if "kind" in answer and "route" not in answer["lacks"]:
                by_kind[HostKind(**answer["kind"])].append(node)
        again: dict[str, Delivery] = {}
        for kind, nodes in by_kind.items():
            try:
                self._add(kind, {node: deliveries[node] for node in nodes})
                again.update((node, deliveries[node]) for node in nodes)
            except DeploymentError as error:
                answers.update(dict.fromkeys(nodes, {"failed": True, "msg": str(error)}))  # noqa: RUF024
        answers.update(self._send("start", again) if again else {})
        return {node: _problem(answer, deliveries[node].order) for node, answer in answers.items()}

    def _try_to_add(self, kind: HostKind, deliveries: Collection[Delivery]) -> None:
        def refuse(_verbs: bool) -> bytes:
            raise DeploymentError("it has not been asked yet")

        try:
            parts, _ = self._supply.parts(kind, _EVERY_PART, refuse, last_try=False)
        except DeploymentError:
            return  # The nodes will say what they lack, and one of them may have a compiler.
        for delivery in deliveries:
            self._enclose(delivery.order, parts)

    def _add(self, kind: HostKind, deliveries: Mapping[str, Delivery]) -> None:
        node, first = next(iter(deliveries.items()))

        def compile_on_host(verbs: bool) -> bytes:
            order = replace(first.order, verbs=verbs)
            self._enclose(order, [self._supply.program(kind)])
            answer = self._send("compile", {node: Delivery(order, "")})[node]
            if "engine" not in answer:
                raise DeploymentError(answer["msg"])
            return base64.b64decode(answer["engine"])

        parts, only_tcp = self._supply.parts(kind, _EVERY_PART, compile_on_host, last_try=True)
        if only_tcp:
            self._warn(only_tcp)
        for delivery in deliveries.values():
            delivery.order.verbs = not only_tcp
            self._enclose(delivery.order, parts)

    def _enclose(self, order: HostRequest, parts: Collection[Path]) -> None:
        order.archives = {part.name: f"parts/{part.name}" for part in parts}
        self._parts.update((f"parts/{part.name}", part) for part in parts)

    def _send(self, job: str, deliveries: Mapping[str, Delivery]) -> dict[str, Answer]:
        with tempfile.NamedTemporaryFile(prefix="parcel-", dir=self._folder) as file:
            with zipfile.ZipFile(file, "w") as parcel:
                pack_code(parcel, _CODE, "from deployer._parcel import main\nmain()\n")
                for member in {
                    member for one in deliveries.values() for member in one.order.archives.values()
                }:
                    parcel.write(self._supply.archive(self._parts[member]), member)
                for node, one in deliveries.items():
                    parcel.writestr(f"orders/{node}", json.dumps([job, vars(one.order), one.key]))
            file.flush()
            printed = self._courier(Path(file.name))
        answers = dict(answers_in(printed))
        others = "\n".join(line for line in printed.splitlines() if _parcel.ANSWER not in line)
        silence = {"failed": True, "msg": f"it gave no answer. {others[-500:]}".strip()}
        return {node: answers.get(node, silence) for node in deliveries}


def pack_code(parcel: zipfile.ZipFile, modules: Iterable[str], main: str) -> None:
    """`modules` are files of module_utils. The program `main` finds them in the package `deployer`."""
    parcel.writestr("__main__.py", main)
    parcel.writestr("deployer/__init__.py", "")
    for name in modules:
        parcel.writestr(f"deployer/{name}.py", Path(_parcel.__file__).with_name(f"{name}.py").read_bytes())


def answers_in(printed: str) -> Iterator[tuple[str, Answer]]:
    """Those of its whole lines."""
    for line in printed.split("\n")[:-1]:
        if line.startswith(_parcel.ANSWER):
            node, answer = json.loads(line.removeprefix(_parcel.ANSWER))
            yield node, answer


def _problem(answer: Answer, order: HostRequest) -> str | None:
    if "route" in answer.get("lacks", ()):
        return f"{no_route(order)}."
    if "lacks" in answer:
        return f"the host lost its {', '.join(answer['lacks'])} during deployment. Run again."
    if "differs" in answer:
        return "its follower cannot be given other settings while another run holds the leader."
    return str(answer["msg"]) if answer.get("failed") else None
