"""The messages of protos/verbsmarks.proto. Their types are in verbsmarks_pb2.pyi."""

from ...descriptors import load

globals().update(load(__file__))
