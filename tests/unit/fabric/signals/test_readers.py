import pytest
from _rdmalab.errors import RdmalabError
from _rdmalab.fabric.folder import read_topology
from _rdmalab.fabric.signals.sweep import read_sweep
from _rdmalab.model.link_signals import signals_of
from support.link_samples import mlxlink_json, mlxlink_sections, mlxlink_text

MLXLINK = "hosts/n1/mlxlink/mlx5_0.json"


@pytest.fixture
def read(tmp_path):
    def read(files, **options):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        return read_sweep(tmp_path, **options)

    return read


@pytest.mark.parametrize(
    "form",
    [
        mlxlink_json,
        mlxlink_text,
        lambda it: f"root@n1:~# mlxlink -d mlx5_0\n-W- old\n{mlxlink_json(it)}\nroot@n1:~# ",
    ],
)
def test_mlxlink(read, form):
    sections = mlxlink_sections(flaps=2)
    bins = {"Bin 0": ["[0]", "900"], "Bin 6": ["[6]", "40"], "Bin 7": ["[7]", "1"], "Bin 8": ["[8:15]", "3"]}
    sections["Histogram of FEC Errors"] = {name: {"values": values} for name, values in bins.items()}
    [end] = read({MLXLINK: form(sections)}).ends
    assert (end.machine, end.port, end.gbps, end.supported_gbps, end.is_up) == (
        "n1",
        "mlx5_0:1",
        400,
        400,
        True,
    )
    assert (end.light_dbm, end.low_alarm_dbm, end.serial, end.age_s) == (0.9, -8.5, "AB1234", 172800)
    assert end.stated_ber == {"raw_errors": 2e-9}
    zeros = dict.fromkeys(("effective_errors", "symbol_errors", "retrains"), 0)
    assert end.counters == {"raw_errors": 138_240_000, "flaps": 2, "near_misses": 4, **zeros}


@pytest.mark.parametrize(
    ("speed", "width", "enabled", "want"),
    [
        ("IB-HDR", "2x", "HDR", (100, 100)),
        ("100GbE", "4x", "100G", (100, 100)),
        ("200G", "4x", "400G_4X", (200, 400)),
    ],
)
def test_mlxlink_rates(read, speed, width, enabled, want):
    offers = {
        f"{key} Speed (Ext.)": {"values": [enabled, "1G"]} for key in ("Enabled Link", "Supported Cable")
    }
    sections = {"Operational Info": {"Speed": speed, "Width": width}, "Supported Info": offers}
    [end] = read({MLXLINK: mlxlink_json(sections)}).ends
    assert (end.gbps, end.supported_gbps) == want


@pytest.mark.parametrize(
    ("received", "sent", "want"),
    [
        ("1,-40,2,1 [-9..6]", "1,1,1,1 [-6..6]", -40),
        ("1,2,-40,-40 [-9..6]", "1,1,-40,-40 [-6..6]", 1),
        ({"values": ["1", "-2 [-9..6]"]}, "N/A", -2),
        ("0,0,0,0 [0..0]", "0,0,0,0 [0..0]", None),
        ("N/A", "N/A", None),
    ],
)
def test_mlxlink_light(read, received, sent, want):
    sections = {"Module Info": {"Rx Power Current [dBm]": received, "Tx Power Current [dBm]": sent}}
    assert read({MLXLINK: mlxlink_json(sections)}).ends[0].light_dbm == want


def test_what_mlxlink_does_not_know_is_not_zero(read):
    sections = mlxlink_sections(speed="N/A")
    counters = sections["Physical Counters and BER Info"]
    counters.update(dict.fromkeys(counters, "N/A"), **{"Raw Physical Errors Per Lane": {"values": ["N/A"]}})
    [end] = read({MLXLINK: mlxlink_json(sections)}).ends
    assert (end.counters, end.stated_ber, end.gbps) == ({}, {}, None)


def test_a_failure_of_mlxlink_is_a_problem_and_no_reading(read):
    sweep = read({MLXLINK: mlxlink_json({}, code=1, message="Failed to open device")})
    assert (sweep.ends, sweep.problems) == ((), ("On n1, mlxlink failed: Failed to open device.",))


@pytest.mark.parametrize(
    ("name", "text", "says"),
    [
        (MLXLINK, mlxlink_json()[:300], r"mlx5_0.json:\d+: this is not JSON"),
        (MLXLINK, "[1]", "mlx5_0.json:1: this is not the output of `mlxlink"),
        (MLXLINK, '{"result": 3}', "mlx5_0.json:1: this is not the output of `mlxlink"),
        (
            MLXLINK,
            mlxlink_json(**{"Raw Physical BER": "1E-"}),
            r"json:48: Raw Physical BER should be a bit error",
        ),
        ("hosts/n1/sysfs.txt", "/proc/uptime:5 9\nrubbish", "sysfs.txt:2: 'rubbish' is not a path"),
        ("hosts/n1/ethtool-s/eth0.txt", "NIC statistics:\n rx_bits_phy: 1,2", "eth0.txt:2: "),
        ("switches/s/snmp.txt", "", "snmp.txt:1: it lists no interface"),
        ("switches/s/tc-qdisc.json", "[3]", "tc-qdisc.json:1: this is not the output of `tc"),
        ("switches/s/snmp.txt", "IF-MIB::ifName.1 = STRING: a", "snmp.txt:1: .* `snmpbulkwalk -On`"),
        (
            "switches/s/snmp.txt",
            "\n.1.3.6.1.2.1.2.2.1.8.1 = INTEGER: up",
            "snmp.txt:2: .* should be a number",
        ),
        (
            "ibqueryerrors.txt",
            "ibwarn: one\ncannot open UMAD port\n",
            "ibqueryerrors.txt:2: .* cannot open UMAD",
        ),
        ("ibqueryerrors.txt", "   GUID 0x1 port 2: [SymbolErrorCo\n## Summary", "txt:1: .* not a whole line"),
    ],
)
def test_what_cannot_be_read_is_named_by_its_file_and_line(read, name, text, says):
    with pytest.raises(RdmalabError, match=says) as refusal:
        read({name: text})
    assert read({}, forgiving=True).problems == (f"{refusal.value}.",)


def test_a_roce_hosts_own_files(read):
    sysfs = """/proc/uptime:3600.5 99
/sys/class/infiniband/mlx5_0/ports/1/rate:400 Gb/sec (4X NDR)
/sys/class/infiniband/mlx5_0/device/uevent:PCI_SLOT_NAME=0000:10:00.0
/sys/class/infiniband/mlx5_0/device/net/eth0/dev_port:0
/sys/class/net/eth0/operstate:up
/sys/class/net/eth0/speed:400000
/sys/class/net/eth0/carrier_down_count:2
"""
    fec = (
        "Active FEC encoding: RS\nStatistics:\n  corrected_blocks: 7\n  corrected_bits: 90\n    Lane 0: 90\n"
    )
    module = "Rcvr signal avg optical power (Channel 1) : 0.5 mW / -3.01 dBm\n"
    module += "Laser rx power low alarm threshold : 0.1 mW / -10.00 dBm\n"
    files = {
        "sysfs.txt": sysfs,
        "ethtool-s/eth0.txt": "NIC statistics:\n     rx_bits_phy: 1000\n     rx_vport_rdma_unicast_bytes: 5\n",
        "ethtool-fec/eth0.txt": fec,
        "ethtool-m/eth0.txt": module,
    }
    [end] = read({f"hosts/n1/{name}": text for name, text in files.items()}).ends
    assert (end.port, end.netdev, end.pci_address) == ("mlx5_0:1", "eth0", "0000:10:00.0")
    assert (end.gbps, end.age_s, end.light_dbm, end.low_alarm_dbm) == (400, 3600.5, -3.01, -10)
    assert signals_of(end.counters) == {"flaps": 2, "raw_errors": 90, "bits": 1000}


def test_a_port_that_did_not_answer_ibqueryerrors_has_no_count_of_errors(read):
    errors = """ibwarn: [7] print_errors: IB_GSI_PORT_COUNTERS query failed on leaf, Lid 3 port 2
Errors for 0xa "leaf"
   GUID 0xa port ALL: [SymbolErrorCounter == 65535]
   GUID 0xa port 1: [SymbolErrorCounter == 65535]
   GUID 0xa port 4: [SymbolErrorCounter == 65535 (63.999K)]
## Summary: 1 nodes checked
##          1 PMA query failures
"""
    ports = "".join(
        f"   GUID 0xa port {n}: [PortXmitData == 5 (20.000B)] [PortRcvData == 6 (24B)]\n" for n in "1234"
    )
    data = f'Data Counters for 0xa "leaf"\n{ports}## Summary'
    ends = {
        one.port: one for one in read({"ibqueryerrors.txt": errors, "ibqueryerrors-counters.txt": data}).ends
    }
    assert [ends[port].counters.get("SymbolErrorCounter") for port in "1234"] == [65535, None, 0, 65535]
    assert [ends[port].stuck for port in "14"] == [("SymbolErrorCounter",), ()]
    assert signals_of(ends["2"].counters) == {"sent_bytes": 20, "received_bytes": 24}


def walk(number, ports):
    """A switch whose ifIndex, LLDP port number and announced name all differ from its ifName."""
    lines = [f".1.0.8802.1.1.2.1.3.2.0 = Hex-STRING: 02 00 00 00 00 0{number}"]
    for port, (chassis, name, far_port) in enumerate(ports, 1):
        index, remote = 500 + 4 * port, f"77.{port}.1"
        lines += [
            f'.1.3.6.1.2.1.31.1.1.1.1.{index} = STRING: "Eth1/{port}"',
            f".1.3.6.1.2.1.2.2.1.2.{index} = Hex-STRING: 45 74 68 65 72 6E 65 74\n31 2F 3{port}",
            f".1.3.6.1.2.1.2.2.1.8.{index} = INTEGER: up(1)",
            f".1.3.6.1.2.1.2.2.1.14.{index} = Counter32: 9",
            f".1.3.6.1.2.1.31.1.1.1.15.{index} = Gauge32: 400000",
            f".1.3.6.1.2.1.31.1.1.1.6.{index} = Counter64: {port}000",
            f".1.3.6.1.2.1.10.7.2.1.3.{index} = Counter32: 4",
            f".1.0.8802.1.1.2.1.3.7.1.2.{port} = INTEGER: 5",
            f'.1.0.8802.1.1.2.1.3.7.1.3.{port} = STRING: "Ethernet1/{port}"',
            f".1.0.8802.1.1.2.1.4.1.1.4.{remote} = INTEGER: 4",
            f".1.0.8802.1.1.2.1.4.1.1.5.{remote} = Hex-STRING: 02 00 00 00 00 0{chassis}",
            f".1.0.8802.1.1.2.1.4.1.1.6.{remote} = INTEGER: 5",
            f'.1.0.8802.1.1.2.1.4.1.1.7.{remote} = STRING: "Ethernet1/{far_port}"',
            f'.1.0.8802.1.1.2.1.4.1.1.9.{remote} = STRING: "{name}"',
        ]
    return "\n".join(
        [*lines, ".1.3.6.1.2.1.10.7.10.1.3 = No Such Object available on this agent at this OID"]
    )


def test_snmp_gives_counters_and_the_cables_between_switches(read, tmp_path):
    heard = (
        '{"lldp": [{"interface": [{"name": "eth0", "chassis": [{"id": [{"value": "02:00:00:00:00:01"}]}], '
    )
    heard += '"port": [{"id": [{"value": "Ethernet1/9"}]}]}]}]}'
    sweep = read(
        {
            "switches/leaf/snmp.txt": walk(1, [(2, "switch", 2), (2, "switch", 1)]),
            "switches/spine/snmp.txt": walk(2, [(1, "switch", 2), (1, "switch", 1)]),
            "hosts/n1/lldpctl.json": heard,
        }
    )
    end = sweep.ends[1]
    assert (end.machine, end.port, end.is_up, end.peer) == (
        "leaf",
        "Ethernet1/2",
        True,
        "switch (02:00:00:00:00:02) port Ethernet1/1",
    )
    assert end.counters == {"received_bytes": 2000, "damaged_packets": 4}
    assert [(str(one.a), str(one.b), one.gbps) for one in read_topology(tmp_path).switch_cables] == [
        ("leaf port Ethernet1/1", "spine port Ethernet1/2", 400),
        ("leaf port Ethernet1/2", "spine port Ethernet1/1", 400),
    ]
