---
# What bulk traffic does to a small message: the same probe on an idle fabric, then beside an incast.
name: probe_under_load
experiments:
  - name: idle
    traffic:
      - { name: probe, pattern: pingpong }
  - name: loaded
    traffic:
      - { name: probe, pattern: pingpong }
      - { name: load, pattern: incast, op: write, size: 64KiB }
