"""A running trial's progress. A heartbeat leaves out the seconds that earlier ones carried, to stay small."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..model.measurement import FlowCount, Measurement, OpCount
from . import control_pb2 as pb


@dataclass(frozen=True)
class Progress:
    measurement: Measurement
    skipped: tuple[int, ...]  # For each of its flows, how many of the first seconds are left out.


def since(earlier: Measurement | None, now: Measurement) -> Progress:
    known = _series(earlier)
    skipped = tuple(_shared(known.get(count.flow, ()), count.seconds) for count in now.flows)
    flows = tuple(replace(count, seconds=count.seconds[skip:]) for count, skip in zip(now.flows, skipped))
    return Progress(replace(now, flows=flows), skipped)


def extend(earlier: Measurement | None, progress: Progress) -> Measurement:
    """Put back the seconds that `since` left out."""
    known = _series(earlier)
    flows = tuple(
        replace(count, seconds=(*known.get(count.flow, ())[:skip], *count.seconds))
        for count, skip in zip(progress.measurement.flows, progress.skipped)
    )
    return replace(progress.measurement, flows=flows)


def encode_progress(progress: Progress) -> list[pb.FlowProgress]:
    return [
        pb.FlowProgress(
            flow=count.flow,
            measured_s=count.measured_s,
            total=pb.Traffic(ops=count.ops, bytes=count.bytes),
            skipped_seconds=skipped,
            seconds=[pb.Traffic(ops=ops, bytes=size) for ops, size in count.seconds],
        )
        for count, skipped in zip(progress.measurement.flows, progress.skipped)
    ]


def decode_progress(messages: Sequence[pb.FlowProgress]) -> Progress:
    flows = tuple(
        FlowCount(
            message.flow,
            message.measured_s,
            by_op=(OpCount(0, message.total.ops, message.total.bytes),),
            seconds=tuple((second.ops, second.bytes) for second in message.seconds),
        )
        for message in messages
    )
    return Progress(
        Measurement(flows, complete=False), tuple(message.skipped_seconds for message in messages)
    )


def _series(measurement: Measurement | None) -> dict[int, Sequence[tuple[int, int]]]:
    return {count.flow: count.seconds for count in measurement.flows} if measurement else {}


def _shared(old: Sequence[tuple[int, int]], new: Sequence[tuple[int, int]]) -> int:
    return next((at for at, (a, b) in enumerate(zip(old, new)) if a != b), min(len(old), len(new)))
