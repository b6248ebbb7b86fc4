"""net-snmp's own tools against a real snmpd on loopback."""

import shutil
import subprocess

import pytest
from _rdmalab.fabric.signals.snmp import COUNTER_OIDS, TOPOLOGY_OIDS, UPTIME, Walk
from support import snmpd

from plugins.plugin_utils._actions.snmp import SnmpAgent, walk_switches
from plugins.plugin_utils._rdmalab.errors import RdmalabError

SECRETS = (snmpd.COMMUNITY, "quoted", snmpd.PRIVACY_PASSWORD)


@pytest.fixture(scope="module")
def port(tmp_path_factory):
    with snmpd.snmpd(tmp_path_factory.mktemp("snmp") / "agent") as its_port:
        yield its_port


def walk(port, credentials, oids=(*COUNTER_OIDS, *TOPOLOGY_OIDS)):
    agent = SnmpAgent.of("leaf", {"ansible_host": "127.0.0.1", "rdmalab_snmp": {**credentials, "port": port}})
    return walk_switches({"leaf": agent}, oids)["leaf"]


@pytest.mark.parametrize("credentials", [{"community": snmpd.COMMUNITY}, snmpd.V3], ids=["v2c", "v3"])
def test_counters_are_read_and_no_secret_is_on_a_command_line_or_a_disk(port, credentials, monkeypatch):
    real_run, seen = subprocess.run, []

    def watched(command, **options):
        done = real_run(command, **options)
        stored = real_run(
            ["find", options["env"]["SNMPCONFPATH"], "-type", "f"], capture_output=True, check=True
        )
        seen.append(f"{command} {options['env']}")
        assert not stored.stdout
        return done

    monkeypatch.setattr(subprocess, "run", watched)
    answer = walk(port, credentials)
    assert not answer.problems
    read = Walk(answer.files["snmp.txt"].decode(), "snmp.txt")
    [loopback] = (one for one in read.readings("leaf", None) if one.port == "lo")
    assert loopback.is_up
    assert loopback.counters.keys() >= {"sent_bytes", "received_bytes", "damaged_packets", "send_discards"}
    assert seen
    assert not any(secret in text for secret in SECRETS for text in (*seen, str(answer)))


def test_a_wrong_password_is_a_problem_that_does_not_repeat_it(port):
    answer = walk(port, {**snmpd.V3, "auth_password": "mistyped-secret"}, [UPTIME])
    assert not answer.files
    assert "Authentication failure" in answer.problems[0]
    assert "mistyped" not in answer.problems[0]


def test_a_missing_tool_is_a_problem(port, monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda name: None)
    assert "install net-snmp" in walk(port, snmpd.V3).problems[0]


@pytest.mark.parametrize(
    ("given", "says"),
    [
        ("secret", "either `community`"),
        ({"community": "a", "secret": None}, "a key other than"),
        ({"community": "secret\nmibs ALL"}, "line break"),
        ({"community": "secret", "address": "-Lf"}, "a host name or an IP address"),
        ({"user": "a", "auth_password": "secret"}, "at least 8"),
        ({"user": "a", "auth": "secret", "auth_password": "long enough"}, "must be one of SHA"),
        ({"user": "a", "privacy_password": "secret enough"}, "needs `auth_password`"),
    ],
)
def test_bad_settings_are_refused_without_their_values(given, says):
    with pytest.raises(RdmalabError, match=says) as refusal:
        SnmpAgent.of("leaf", {"ansible_host": "127.0.0.1", "rdmalab_snmp": given})
    assert "secret" not in str(refusal.value)
