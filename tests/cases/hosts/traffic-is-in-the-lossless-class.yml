# The benchmark asks for the DSCP that PFC protects.
hosts: 2
cards:
  - {name: mlx5_0, pci: "0000:10:00.0", ethernet: true, board: CX7, link: 400, gbps: 388, address: "192.0.2.{h}/24", pfc: [3], dscp_priorities: {26: 3}}
rdmalab_set: dscp=26
want: {passes: true, never: [PFC]}
