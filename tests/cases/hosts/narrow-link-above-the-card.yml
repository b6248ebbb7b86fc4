# n2's card has its full link, but the PCIe switch above it has trained at x4.
hosts: 4
cards:
  - {name: mlx5_0, pci: "0000:10:00.0", board: CX7, link: 400, gbps: "{105 if h == 2 else 392}", pcie: [32, 16, 32, 16], bridges: [{name: "0000:01:00.0", speed: 32, width: "{4 if h == 2 else 16}", max_width: 16}]}
want: {passes: false, blamed: [n2], says: ["0000:01:00.* x4"]}
