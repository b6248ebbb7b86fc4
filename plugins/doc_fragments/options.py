"""Documentation that several modules share."""


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  wheels:
    description:
      - A folder on the control node with wheels of C(grpcio), C(protobuf) and what they need.
      - Without it, pip fetches them from its index, once for each kind of host.
    type: path
"""

    CHECK_MODE = r"""
options: {}
attributes:
  check_mode:
    description: Can say what it would change, and change nothing.
    support: full
"""

    CONTROL_NODE = r"""
options: {}
notes:
  - This module runs on the control node and contacts no host. Give its task C(run_once).
"""

    HOST = r"""
options:
  devices:
    description: The host's ports in rail order, each as V(mlx5_0) or V(mlx5_0:1). By default they are found.
    type: raw
  addresses:
    description: The host's IP address on each C(tcp) rail. By default it has one such rail.
    type: raw
  link_rate:
    description: The rate that the host's rails were built for, such as V(400Gb/s).
    type: raw
  rack:
    description: The host's rack.
    type: str
  python:
    description: The interpreter that runs the program, 3.9 or newer. By default, one that has pyverbs.
    type: str
  environment:
    description: Environment variables of the program, such as E(LD_LIBRARY_PATH).
    type: dict
    default: {}
"""
