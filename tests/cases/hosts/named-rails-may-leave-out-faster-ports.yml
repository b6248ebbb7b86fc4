# The user asks for the storage port.
hosts: 2
cards:
  - {each: [0, 1], name: "mlx5_{i}", pci: "0000:1{i}:00.0", board: CX7, link: 400}
  - {name: mlx5_2, pci: "0000:20:00.0", ethernet: true, board: CX6, part: 4125, link: 100, gbps: 97, address: "192.0.2.{h}/24"}
rdmalab_devices: [mlx5_2]
want: {passes: true, rails: mlx5_2}
