# n3 has no RDMA device.
hosts: 3
cards:
  - {only: [1, 2], name: mlx5_0, pci: "0000:10:00.0", board: CX7, link: 400, gbps: 392}
want: {passes: false, blamed: [n3], says: [--limit]}
