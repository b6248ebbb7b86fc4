# DSCP 26 is lossless, the benchmark uses 0, and n3 has PFC turned off.
hosts: 3
cards:
  - {only: [1, 2], pfc: [3], <<: &cx7 {name: mlx5_0, pci: "0000:10:00.0", ethernet: true, board: CX7, link: 400, gbps: 388, address: "192.0.2.{h}/24", dscp_priorities: {26: 3}}}
  - {only: [3], pfc: [], <<: *cx7}
want: {passes: true, says: ["no PFC with DSCP trust on n3 rail 0, against PFC for priority 3", "DSCP 24-31: add -e rdmalab_set=dscp=26"]}
