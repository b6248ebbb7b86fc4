"""Outputs of mlxlink, made up in the shape that mstlink's source gives them."""

import json


def mlxlink_sections(
    raw_ber=2e-9, minutes=2880.0, light="1.2,0.9,1.1,1.4", flaps=0, speed="IB-NDR", **counters
):
    errors = round(raw_ber * minutes * 60 * 100e9)
    return {
        "Operational Info": {"State": "Active", "Physical state": "LinkUp", "Speed": speed, "Width": "4x"},
        "Supported Info": {
            "Enabled Link Speed": {"mask": "0x000000c1", "values": ["NDR", "HDR", "SDR"]},
            "Supported Cable Speed": {"mask": "0x000000e1", "values": ["NDR", "HDR", "EDR", "SDR"]},
        },
        "Module Info": {
            "Vendor Serial Number": "AB1234",
            "Rx Power Current [dBm]": f"{light} [-8.5..6]",
            "Tx Power Current [dBm]": "1.5,1.4,1.6,1.5 [-6..6]",
        },
        "Physical Counters and BER Info": {
            "Time Since Last Clear [Min]": f"{minutes:.1f}",
            "Symbol Errors": "0",
            "Symbol BER": "15E-255",
            "Effective Physical Errors": "0",
            "Effective Physical BER": "15E-255",
            "Raw Physical Errors Per Lane": {"values": [str(errors)] * 4},
            "Raw Physical BER": f"{raw_ber:.0E}",
            "Link Down Counter": str(flaps),
            "Link Error Recovery Counter": "0",
            **counters,
        },
    }


def mlxlink_json(sections=None, code=0, message="success", **changes):
    output = mlxlink_sections(**changes) if sections is None else sections
    document = {
        "result": {"output": output} if output else None,
        "status": {"code": code, "message": message},
    }
    return json.dumps(document, indent=3, separators=(",", " : "))


def mlxlink_text(sections):
    def value(said):
        if isinstance(said, str):
            return said
        return f"{said['mask']} ({','.join(said['values'])})" if "mask" in said else ",".join(said["values"])

    return "".join(
        f"\n{title}\n{'-' * len(title)}\n"
        + "".join(f"{key:32}: \x1b[32m{value(said)}\x1b[0m\n" for key, said in fields.items())
        for title, fields in sections.items()
    )


def write_rail_topology(folder, changes=(), mlxlink=True):
    """4 hosts by 4 rails, with a leaf for each rail. `changes` gives a host's rail another leaf and rate, or None."""
    cables = {(f"gpu{host}", rail): (rail, "4xNDR") for host in range(1, 5) for rail in range(4)} | dict(
        changes
    )
    lines = []
    for leaf in range(4):
        lines.append(f'Switch 64 "S-{0x100 + leaf:016x}" # "leaf{leaf}" enhanced port 0 lid {leaf + 1} lmc 0')
        for (host, rail), cable in cables.items():
            if cable and cable[0] == leaf:
                guid, name = 0x1000 * int(host[3:]) + rail, f"{host} mlx5_{rail}"
                lines.append(f'[{host[3:]}] "H-{guid:016x}"[1]({guid:x}) # "{name}" lid {guid} {cable[1]}')
    folder.mkdir(exist_ok=True)
    (folder / "ibnetdiscover.txt").write_text("\n".join(lines))
    for host, rail in cables if mlxlink else ():
        (folder / "hosts" / host / "mlxlink").mkdir(parents=True, exist_ok=True)
        (folder / "hosts" / host / "mlxlink" / f"mlx5_{rail}.json").write_text(mlxlink_json())
    return folder
