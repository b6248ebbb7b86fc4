# No port is a full member of any partition.
hosts: 2
cards:
  - {name: mlx5_0, pci: "0000:10:00.0", board: CX7, link: 400, pkeys: [0x7fff]}
want: {passes: false, errors: 1, kinds: [addressing], says: [limited members]}
