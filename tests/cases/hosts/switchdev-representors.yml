# One uplink, and 39 representors that are up.
hosts: 2
cards:
  - {name: mlx5_0, pci: "0000:10:00.0", ethernet: true, board: CX6Dx, link: 100, gbps: 97, port_count: 40, ports: {1: {address: "192.0.2.{h}/24"}}}
want: {passes: true, rails: mlx5_0, never: [left out]}
