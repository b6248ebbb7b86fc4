# n1 has one card in another slot.
hosts: 3
cards:
  - {each: [0, 1, 2], name: "mlx5_{i}", pci: "0000:{'f' if (h, i) == (1, 1) else 1}{i}:00.0", board: CX7, link: 400, gbps: 392, fabric: "{i}"}
want: {passes: true, rails: mlx5_0 mlx5_1 mlx5_2}
