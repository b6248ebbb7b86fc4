# All eight fabric ports are down on every host, and the storage port works.
hosts: 2
cards:
  - {each: [0, 1, 2, 3, 4, 5, 6, 7], name: "mlx5_{i}", pci: "0000:1{i}:00.0", board: CX7, link: 400, state: polling}
  - {name: mlx5_8, pci: "0000:20:00.0", ethernet: true, board: CX6, part: 4125, link: 100, gbps: 97, address: "192.0.2.{h}/24"}
want: {passes: false, errors: 1, kinds: [port_unusable], rails: "(mlx5_[0-7] ?){8}"}
