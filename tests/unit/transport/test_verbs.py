"""What neither Soft-RoCE nor the reference NIC can show, since each has one P_Key."""

import threading
from unittest.mock import MagicMock

from _rdmalab.engine.handles import Buffers, Workspace
from _rdmalab.model.benchmark import Entry, Op
from _rdmalab.model.plan import Trial
from _rdmalab.planning.layout import lay_out
from _rdmalab.planning.plan import make_plan
from _rdmalab.transport import verbs
from _rdmalab.transport.states import Connector
from support.preflight_fleets import healthy_fleet, with_port


def test_each_queue_pair_starts_in_the_partition_that_it_shares_with_its_peer(monkeypatch):
    fleet = healthy_fleet()
    for host, pkeys in {"a": (0x8001, 0x8002, 0x8003), "b": (0x8003,), "c": (0x8002,)}.items():
        fleet = with_port(fleet, host, 0, pkeys=pkeys)
    asked = Entry("e", (Op("write", 8, 8),), "outcast", rails=(0,), count=2)
    assignment = make_plan(Trial((asked,), ("a", "b", "c"), "verbs"), fleet)[1]["a"]
    [job], [entry], indexes = assignment.jobs, assignment.traffic, []

    monkeypatch.setattr(verbs.pyverbs_versions, "load", MagicMock())
    monkeypatch.setattr(verbs.pyverbs_versions, "qp_pointer", MagicMock())
    monkeypatch.setattr(verbs.ece, "offer_of", MagicMock())
    monkeypatch.setattr(verbs, "Queues", MagicMock())
    monkeypatch.setattr(Connector, "_move", lambda *_, **values: indexes.append(values["pkey_index"]))
    resources = verbs.Resources(fleet["a"], assignment.routes, threading.Event())
    made = resources.create(Workspace(job, entry, lay_out(entry, job), Buffers(4096, 4096)))
    peers = [assignment.routes[queue_pair.route].peer for queue_pair, _ in made]
    assert list(zip(peers, indexes)) == [("b", 2), ("c", 1)]
