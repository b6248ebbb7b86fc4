# One of n1's cards will not open. It keeps its rail, and so do the others.
hosts: 3
cards:
  - {each: [0, 1, 2], name: "mlx5_{i}", pci: "0000:1{i}:00.0", board: CX7, link: 400, gbps: 392, fabric: "{i}", opens: "{(h, i) != (1, 0)}"}
want: {passes: false, rails: mlx5_0 mlx5_1 mlx5_2, errors: 1, blamed: [n1], says: [/dev/infiniband]}
