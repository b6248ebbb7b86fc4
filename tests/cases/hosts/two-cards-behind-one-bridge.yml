# Two healthy 200G cards share one Gen4 x16 link to the CPU.
hosts: 3
cards:
  - {each: [0, 1], name: "mlx5_{i}", pci: "0000:1{i}:00.0", board: CX6, part: 4123, link: 200, gbps: 196, pcie: [16, 16, 16, 16], bridges: [{name: "0000:01:00.0", speed: 16, width: 16}], bottleneck: [bridge, 210]}
want: {passes: true}
