---
# What other jobs' traffic does to yours, after GPCNeT. A fifth of the hosts run a probe, first alone and then
# while the rest run incast and all-to-all. To compare traffic classes, set sweep.probe.dscp=0,46.
name: congestion
probes: probe
probe_share: 20%
warmup: 1s
duration: 5s
experiments:
  - name: latency
    traffic:
      - { name: probe, pattern: pingpong, size: 8 }
      # The cool-down keeps the load going until the last probe has ended.
      - &incast { name: incast, pattern: incast, size: 64KiB, outstanding: 32, cooldown: 500ms }
      - &all_to_all { name: all_to_all, pattern: uniform_random, size: 64KiB, outstanding: 32, cooldown: 500ms }
  - name: bandwidth
    traffic:
      - { name: probe, pattern: pairs, size: 128KiB, outstanding: 8, bidirectional: true }
      - *incast
      - *all_to_all
