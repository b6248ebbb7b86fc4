---
# A probe and a load that meet in the cable to node2. docs/guides/congestion.md gives that cable a priority queue.
name: priority
probes: probe
warmup: 1s
duration: 5s
traffic:
  # The long timeout keeps Soft-RoCE from sending again what is only waiting in the queue.
  - { name: probe, pattern: pingpong, from: node1, to: node2, timeout: 20 }
  - { name: load, from: node3, to: node2, size: 16KiB, outstanding: 16, timeout: 20, cooldown: 1s }
sweep:
  probe.dscp: [0, 46]
