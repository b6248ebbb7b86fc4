"""The messages of protos/control.proto. Their types are in control_pb2.pyi."""

from ..descriptors import load

globals().update(load(__file__))
