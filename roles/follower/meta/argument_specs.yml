---
argument_specs:
  main:
    short_description: Deploy and start a follower on each host
    options:
      rdmalab_rack:
        description: The host's rack.
        type: str
      rdmalab_devices:
        description: The host's ports in rail order. By default they are found.
        type: raw
      rdmalab_addresses:
        description: The host's IP address on each C(tcp) rail.
        type: raw
      rdmalab_link_rate:
        description: The rate that the host's rails were built for, such as V(400Gb/s).
        type: raw
      rdmalab_python:
        description: The follower's interpreter. By default, one that has pyverbs.
        type: str
      rdmalab_environment:
        description: The follower's environment variables.
        type: dict
      rdmalab_patience:
        description: How long a daemon may be silent, or slow to start, such as V(5m).
        type: raw
      rdmalab_leader_address:
        description: Where followers dial the leader. By default it is found.
        type: str
      rdmalab_tunnel:
        description: Reach the leader through SSH. V(true), V(false) or, by default, V(auto).
        type: raw
      rdmalab_wheels:
        description: A folder of wheels, for a control node with no internet.
        type: path
