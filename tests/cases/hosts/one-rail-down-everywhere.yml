# One rail of four is down on every host, as when its switch is off. That must not pass as uncabled.
hosts: 3
cards:
  - {each: [0, 1, 2, 3], name: "mlx5_{i}", pci: "0000:1{i}:00.0", board: CX7, link: 400, gbps: 392, state: "{'polling' if i == 2 else 'active'}"}
want: {passes: false, errors: 1, kinds: [port_unusable], says: [works on no host.*rdmalab_devices]}
