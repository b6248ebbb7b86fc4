# Older and newer servers have three PCI addresses in common, and the fourth card elsewhere.
hosts: 4
cards:
  - {only: [1, 2], each: [0, 1, 2, 3], name: "mlx5_{i}", pci: "0000:1{i}:00.0", board: CX6, part: 4123, link: 200, gbps: 196, fabric: "{i}"}
  - {only: [3, 4], each: [0, 1, 2, 3], name: "mlx5_{i}", pci: "0000:1{i+i//3}:00.0", board: CX7, link: 400, gbps: 392, fabric: "{i}"}
benchmark: smoke
want: {passes: true, never: [link rate, left out]}
