# Both fabric ports have addresses and no link, on every host. The storage port works.
hosts: 2
cards:
  - {each: [0, 1], name: "mlx5_{i}", pci: "0000:1{i}:00.0", ethernet: true, board: CX7, link: 400, state: disabled, address: "198.51.100.{16*i+h}/28"}
  - {name: mlx5_2, pci: "0000:20:00.0", ethernet: true, board: CX6, part: 4125, link: 100, gbps: 97, address: "192.0.2.{h}/24"}
want: {passes: false, kinds: [port_unusable], rails: mlx5_0 mlx5_1}
