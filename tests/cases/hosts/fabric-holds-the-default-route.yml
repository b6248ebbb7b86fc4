# The only fast port also has the default route, and a slow one has an address too.
hosts: 2
cards:
  - {name: mlx5_0, pci: "0000:10:00.0", ethernet: true, board: CX7, link: 400, gbps: 388, address: "192.0.2.{h}/24", default_route: true}
  - {name: mlx5_1, pci: "0000:20:00.0", ethernet: true, board: CX4, part: 4117, link: 25, address: "198.51.100.{h}/24"}
want: {passes: true, rails: mlx5_0}
