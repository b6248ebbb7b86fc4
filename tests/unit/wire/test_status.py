import pytest
from _rdmalab.launch import FollowerStatus, Holder, LeaderStatus, RunStatus
from _rdmalab.wire import control_pb2 as pb
from _rdmalab.wire.status import decode_status, encode_status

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
@pytest.mark.parametrize("left_out", ["status", "status_json"])
def test_each_form_of_the_status_is_whole(status, left_out):
    reply = encode_status(status)
    reply.ClearField(left_out)
    assert decode_status(pb.StatusReply.FromString(reply.SerializeToString())) == status
