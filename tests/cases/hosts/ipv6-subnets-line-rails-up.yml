# n2's two cables are in each other's cards, and its addresses follow them.
hosts: 3
cards:
  - {each: [0, 1], name: "mlx5_{i}", pci: "0000:1{i}:00.0", ethernet: true, board: CX7, link: 400, gbps: 386, address: "2001:db8:{1+(i+(h==2))%2}::{h}/64", fabric: "{(i+(h==2))%2}"}
want: {passes: true}
