"""The state in which a host was accepted. The node_check playbook takes it from a run, and stores it on the host."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from pathlib import Path

from .. import codec
from ..errors import RdmalabError
from ..model.fleet import Host
from ..model.link_limits import LinkLimits


@dataclass(frozen=True)
class Accepted:
    host: Host
    run: str  # The name of the run's folder.
    limits: LinkLimits = field(default_factory=LinkLimits)


def read_accepted(folder: Path, name: str | None) -> Accepted:
    """Hosts that share the folder each have a file in it. Without `name`, Slurm's name or the kernel's chooses one."""
    files = {path.stem: path for path in folder.glob("*.json")}
    own = os.uname().nodename
    names = [name] if name else [os.environ.get("SLURMD_NODENAME"), own, own.partition(".")[0]]
    file = next((files[each] for each in names if each in files), None)
    try:
        if file is None and name is None and len(files) == 1:
            (file,) = files.values()  # A container has a host name of its own.
        if file is None:
            raise RdmalabError(f"there is no state of {name or own}. Give its inventory name with --host")
        return codec.loads(Accepted, file.read_bytes())
    except (OSError, RdmalabError) as error:
        raise RdmalabError(f"{folder}: {error}, or run the node_check playbook again.") from None
