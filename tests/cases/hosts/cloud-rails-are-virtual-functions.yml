# Each machine has its own PCI addresses, and one of n3's rails is down.
hosts: 3
cards:
  - {each: [0, 1, 2, 3], name: "mlx5_ib{i}", pci: "{h}10{i}:00:00.0", part: 4126, board: CX7, link: 400, gbps: 392, fabric: "{i}", state: "{'polling' if (h, i) == (3, 1) else 'active'}"}
  - {name: mlx5_an0, pci: "{h}a00:00:02.0", part: 4122, ethernet: true, board: CX5, link: 100}
want: {passes: false, rails: "(mlx5_ib. ?){4}", errors: 1, kinds: [port_unusable], blamed: [n3]}
