# One host, as when a single card is tried out.
hosts: 1
cards:
  - {name: mlx5_0, pci: "0000:10:00.0", board: CX7, link: 400, gbps: 200}
benchmark: {traffic: [{pattern: explicit, flows: [{from: n1, to: n1}]}]}
want: {passes: true}
