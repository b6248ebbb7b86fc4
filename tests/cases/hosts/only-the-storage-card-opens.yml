# The user may open the storage card alone. A pass would say nothing about the fabric.
hosts: 2
cards:
  - {each: [0, 1], name: "mlx5_{i}", pci: "0000:1{i}:00.0", board: CX7, link: 400, opens: false}
  - {name: mlx5_2, pci: "0000:20:00.0", ethernet: true, board: CX6, part: 4125, link: 100, gbps: 97, address: "192.0.2.{h}/24"}
want: {passes: false, kinds: [rails], says: [mlx5_0, /dev/infiniband]}
