---
# Every other host sends to the first. Look at fairness, tail latency and the congestion counters.
name: incast
experiments:
  - name: steady
    traffic:
      - name: load
        pattern: incast
        op: write
        size: 64KiB
  # The sink reads from all sources at once, then rests, as a striped storage read does.
  - name: bursts
    traffic:
      - name: load
        pattern: incast
        op: read
        size: 64KiB
        burst: { ops: 4, rest: 1ms }
