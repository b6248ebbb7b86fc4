---
argument_specs:
  main:
    short_description: Start the leader on the control node
    options:
      rdmalab_keep:
        description: Leave the daemons up for the next run.
        type: bool
      rdmalab_idle_limit:
        description: How long daemons that O(rdmalab_keep) left up wait for the next run. By default V(1h).
        type: str
      rdmalab_leader_port:
        description: The leader's port. By default 18520, or any free one.
        type: int
      rdmalab_leader_address:
        description: Where followers dial the leader. By default it is found.
        type: str
      rdmalab_tunnel:
        description: Reach the leader through SSH. V(true), V(false) or, by default, V(auto).
        type: raw
      rdmalab_wheels:
        description: A folder of wheels, for a control node with no internet.
        type: path
