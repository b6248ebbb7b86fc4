# Virtual functions that are up because their card is, and that outnumber the cards.
hosts: 2
cards:
  - {each: [0, 1], name: "mlx5_{i}", pci: "0000:1{i}:00.0", board: CX7, link: 400, gbps: 392}
  - {each: [0, 1, 2, 3, 4, 5], name: "mlx5_{2+i}", pci: "0000:1{i//3}:00.{1+i%3}", part: 4126, board: CX7, link: 400}
want: {passes: true, rails: mlx5_0 mlx5_1}
