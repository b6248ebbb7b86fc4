"""What each certificate may do on a leader's control port."""

import contextlib
import dataclasses
import random
import socket
import stat

import grpc
import pytest
from _rdmalab.launch import Credentials
from _rdmalab.wire import control_pb2 as pb
from _rdmalab.wire.authority import Authority
from _rdmalab.wire.channel import calls, dial
from support.cluster import VERSION, Cluster
from support.control_plane import await_journal, pair


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("daemons")) as cluster:
        yield cluster


@pytest.fixture
def authority(cluster):
    return Authority.of_leader(cluster.folder)


def codes(channel, service, **fields):
    """Make every call of a service, and return how each was refused."""
    found = {}
    with channel:
        for method in pb.DESCRIPTOR.services_by_name[service].methods:
            known = {key: value for key, value in fields.items() if key in method.input_type.fields_by_name}
            request = getattr(pb, method.input_type.name)(**known)
            with pytest.raises(grpc.RpcError) as refusal:
                call = calls(channel, service)[method.name]
                next(call(iter([request]) if method.client_streaming else request, timeout=60))
            found[method.name] = refusal.value.code()
    return set(found.values())


def test_without_the_labs_certificate_no_call_is_answered(cluster, authority):
    address, trusted = cluster.ready.address, authority.credentials.certificate
    stranger = dataclasses.replace(Authority.create().issue_operator(), authority=trusted)
    options = [("grpc.ssl_target_name_override", "leader"), ("grpc.enable_http_proxy", 0)]
    channels = [
        dial(address, stranger),
        grpc.secure_channel(address, grpc.ssl_channel_credentials(trusted.encode()), options),
        grpc.insecure_channel(address, options),
    ]
    for channel in channels:
        assert codes(channel, "Operating") == {grpc.StatusCode.UNAVAILABLE}


def test_a_client_trusts_only_its_own_labs_leader(cluster, authority):
    misled = dataclasses.replace(
        authority.issue_operator(), authority=Authority.create().credentials.certificate
    )
    assert codes(dial(cluster.ready.address, misled), "Operating") == {grpc.StatusCode.UNAVAILABLE}


@pytest.mark.parametrize("name", ["node1", "operator"])
def test_a_follower_cannot_operate_the_lab(cluster, authority, name):
    channel = dial(cluster.ready.address, authority.issue_follower(name))
    assert codes(channel, "Operating", force=True) == {grpc.StatusCode.PERMISSION_DENIED}


def test_nobody_speaks_for_a_follower_even_with_its_session(cluster, authority):
    join = {"name": "node3", "session": "known", "version": VERSION}
    with dial(cluster.ready.address, authority.issue_follower("node3")) as own:
        calls(own, "Following")["SeekQuorum"](pb.JoinRequest(**join), timeout=60)
        for other in (
            authority.issue_follower("node1"),
            cluster.folder.read(cluster.folder.operator, Credentials),
        ):
            assert codes(dial(cluster.ready.address, other), "Following", **join) == {
                grpc.StatusCode.PERMISSION_DENIED
            }
        calls(own, "Following")["Leave"](pb.LeaveRequest(session="known"), timeout=60)


def test_garbage_on_the_port_leaves_the_run_alive(cluster):
    command = cluster.submit(pair(duration="1s"))
    await_journal(cluster, '"phase":"traffic"')
    noise = random.Random(1)
    leader = ("127.0.0.1", cluster.ready.port)
    with socket.create_connection(leader):
        for start in (
            b"",
            b"GET / HTTP/1.1\r\n\r\n",
            b"\x16\x03\x01\xff\xff",
            b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n",
        ) * 10:
            with socket.create_connection(leader) as connection, contextlib.suppress(ConnectionError):
                connection.sendall(start + noise.randbytes(noise.randrange(70_000)))

        assert command.results()["status"] == "passed"


def test_keys_are_only_the_leaders_and_only_its_owner_reads_them(cluster):
    cluster.run(pair())
    files = [file for file in cluster.path.rglob("*") if file.is_file()]
    holding = {file for file in files if b"PRIVATE KEY" in file.read_bytes()}

    assert holding == {cluster.folder.authority, cluster.folder.operator}
    assert {stat.S_IMODE(file.stat().st_mode) for file in holding} == {0o600}
    assert stat.S_IMODE(cluster.folder.keys.stat().st_mode) == 0o700
