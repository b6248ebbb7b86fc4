# Eight cards, each with four idle virtual functions. Those of n1 have a link, and none has an address.
hosts: 2
cards:
  - {each: [0, 1, 2, 3, 4, 5, 6, 7], name: "mlx5_{i}", pci: "0000:1{i}:00.0", <<: &cx7 {ethernet: true, board: CX7, link: 400}, gbps: 388, address: "192.0.2.{16*i+h}/28"}
  - each: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31]
    <<: *cx7
    name: "mlx5_{8+i}"
    pci: "0000:1{i//4}:00.{1+i%4}"
    physfn: "0000:1{i//4}:00.0"
    part: 4126
    state: "{'active' if h == 1 else 'disabled'}"
want: {passes: true, rails: "(mlx5_[0-7] ?){8}", never: [left out]}
