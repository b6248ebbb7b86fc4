# n1 has lost its second card, so its later devices have other names. They must keep their rails.
hosts: 3
cards:
  - {only: [2, 3], each: [0, 1, 2, 3], name: "mlx5_{i}", <<: &cx7 {pci: "0000:1{i}:00.0", board: CX7, link: 400, gbps: 392, fabric: "{i}"}}
  - {only: [1], each: [0, 2, 3], name: "mlx5_{max(0, i-1)}", <<: *cx7}
want: {passes: false, errors: 1, kinds: [port_missing], blamed: [n1], says: ["n1 rail 1 .*0000:11:00.0"]}
