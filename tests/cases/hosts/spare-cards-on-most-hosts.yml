# Most hosts have had the same two cards replaced by another board.
hosts: 3
cards:
  - {each: [0, 1, 2, 3, 4, 5], name: "mlx5_{i}", pci: "0000:1{i}:00.0", board: "CX7{'-OEM' if h < 3 and i < 2 else ''}", link: 400, gbps: 392, fabric: "{i}"}
want: {passes: true, rails: "(mlx5_. ?){6}"}
