# n2's link goes down for too short a time to cost bandwidth.
hosts: 3
cards:
  - {only: [1, 3], <<: &cx7 {name: mlx5_0, pci: "0000:10:00.0", ethernet: true, board: CX7, link: 400, gbps: 388, address: "192.0.2.{h}/24"}}
  - {only: [2], counters_when_receiving: {ethtool/link_down_events_phy: [4, 5]}, <<: *cx7}
want: {passes: false, errors: 1, blamed: [n2], says: [went down]}
