# The leaf of n5 to n8 has no power, so both rails of those hosts are down. Nobody should check eight cables.
hosts: 12
benchmark: smoke
cards:
  - {each: [0, 1], name: "mlx5_{i}", pci: "0000:1{i}:00.0", board: CX7, link: 400, gbps: 392, state: "{'polling' if 5 <= h <= 8 else 'active'}"}
want: {passes: false, errors: 1, blamed: [n5, n6, n7, n8], says: ["switch has power"], never: ["(?i)check (that )?the cable"]}
