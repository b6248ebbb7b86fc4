from dataclasses import asdict

import pytest
from _rdmalab.launch import FollowerStatus, Holder, LeaderStatus, RunStatus
from _rdmalab.wire import control_pb2 as pb
from _rdmalab.wire.values import from_message

BUSY = LeaderStatus(
    running=True,
    accepted=True,
    version="v",
    port=18520,
    keep_s=1.5,
    holders=(Holder(7, 2**40),),
    followers=(FollowerStatus("a", None, "f", "idle"), FollowerStatus("b", "r1", "g", "traffic")),
    runs=(
        RunStatus("one", "/runs/one", "scan", "running", 3, 1, ("second",), {"cluster": 1, "host a": 2}),
        RunStatus("two", "/runs/two", "sweep", "queued", 5, 0),
    ),
    cancelled=("zero",),
)


@pytest.mark.parametrize("status", [LeaderStatus(), BUSY])
def test_the_status_crosses_the_wire_whole(status):
    sent = pb.LeaderStatus(**asdict(status)).SerializeToString()
    assert from_message(LeaderStatus, pb.LeaderStatus.FromString(sent)) == status
