---
# Latency against offered load. It counts from when each operation was due, so it climbs steeply once
# the load passes what the path can carry. For other loads: -e 'rdmalab_set=sweep.rate=[50Gb/s,90Gb/s]'
name: load_latency
duration: 1s
warmup: 200ms
traffic:
  - name: load
    pattern: pairs
    op: write
    size: 16KiB
    arrivals: poisson
sweep:
  rate: [100Mb/s, 1Gb/s, 5Gb/s, 10Gb/s, 25Gb/s, 50Gb/s, 100Gb/s]
