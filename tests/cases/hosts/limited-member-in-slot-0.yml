# Slot 0 is a limited member of the default partition, except on the subnet manager's host.
hosts: 3
cards:
  - {only: [1], pkeys: [0xffff, 0x8012], <<: &cx7 {name: mlx5_0, pci: "0000:10:00.0", board: CX7, link: 400, gbps: 392}}
  - {only: [2], pkeys: [0x7fff, 0x8012], <<: *cx7}
  - {only: [3], pkeys: [0x7fff, 0, 0x0012, 0x8012], <<: *cx7}
want: {passes: true}
