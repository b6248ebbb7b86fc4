# Both ports of each card are cabled, but n1's second one is down. Alone, n1 would take it for an empty cage.
hosts: 3
cards:
  - {each: [0, 1], name: "mlx5_{i}", pci: "0000:10:00.{i}", board: CX6-dual, link: 100, gbps: 97, state: "{'polling' if (h, i) == (1, 1) else 'active'}"}
want: {passes: false, errors: 1, kinds: [port_unusable], blamed: [n1], never: [works on no host]}
