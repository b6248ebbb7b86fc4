# One of n2's two members is down.
hosts: 3
cards:
  - {name: mlx5_bond_0, pci: "0000:10:00.0", ethernet: true, board: CX6Dx, link: 100, netdev: bond0, netdev_gbps: "{100 if h == 2 else 200}", members: [eth0, eth1], gbps: "{97 if h == 2 else 194}", address: "192.0.2.{h}/24"}
want: {passes: false, blamed: [n2], says: [has lost eth1]}
