# No switch: n1 is cabled to n3, and n2 to n4. Only those paths may be probed.
hosts: 4
cards:
  - {name: mlx5_0, pci: "0000:10:00.0", board: CX7, link: 400, gbps: 392, fabric: "{h%2}"}
benchmark: smoke
want: {passes: true}
