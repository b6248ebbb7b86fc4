# Nothing tells which of the two cards is the fabric's, so the run must name the one that it left out.
hosts: 2
cards:
  - {name: mlx5_0, pci: "0000:10:00.0", board: CX7, link: 400, state: polling}
  - {name: mlx5_1, pci: "0000:20:00.0", ethernet: true, board: CX6, part: 4125, link: 100, gbps: 97, address: "192.0.2.{h}/24"}
want: {says: ["not tested: mlx5_0 .*rdmalab_devices"]}
