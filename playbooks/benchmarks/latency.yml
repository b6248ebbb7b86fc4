---
# Latency on an idle fabric, by message size.
name: latency
duration: 1s
warmup: 200ms
sweep:
  size: [8, 256, 4KiB]
experiments:
  # Half the round trip, as ib_send_lat and ib_write_lat report it.
  - name: send
    traffic:
      - { name: ping, pattern: pingpong, op: send }
  - name: write
    traffic:
      - { name: ping, pattern: pingpong, op: write }
  # The whole round trip, as ib_read_lat reports it.
  - name: read
    traffic:
      - { name: ping, pattern: pairs, op: read, outstanding: 1 }
