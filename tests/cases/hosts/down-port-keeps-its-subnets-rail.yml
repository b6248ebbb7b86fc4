# Subnets run against slot order, and n1's first card is down and has lost its address.
hosts: 3
cards:
  - {only: [2, 3], each: [0, 1, 2], address: &address "192.0.2.{16*(2-i)+h}/28", <<: &cx7 {name: "mlx5_{i}", pci: "0000:1{i}:00.0", ethernet: true, board: CX7, link: 400, gbps: 388, fabric: "{i}"}}
  - {only: [1], each: [1, 2], address: *address, <<: *cx7}
  - {only: [1], each: [0], state: disabled, <<: *cx7}
want: {passes: false, rails: mlx5_2 mlx5_1 mlx5_0, errors: 1, blamed: [n1]}
