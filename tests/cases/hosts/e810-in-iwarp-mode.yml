# n2's card is still in the mode that it came in. The others offer no counter of lost packets.
hosts: 3
cards:
  - {name: irdma0, pci: "0000:10:00.0", ethernet: true, vendor: 0x8086, part: 0x1592, board: E810, link: 100, gbps: 97, address: "192.0.2.{h}/24", iwarp: "{h == 2}"}
want: {passes: false, errors: 1, blamed: [n2], says: [enable_roce, roce_ena=1, no counter of lost packets on n1 rail 0 and n3 rail 0]}
