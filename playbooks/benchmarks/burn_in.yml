---
# Loads every port in both directions, and names the ports whose flows broke. For a night: -e rdmalab_set=duration=12h
# Each port has two partners, so that its own outages can be told from theirs.
name: burn_in
traffic:
  - name: load
    pattern: ring
    bidirectional: true
    op: write
    size: 64KiB
    queue_pairs: 2
    outstanding: 128
    duration: 10m
    on_error: reconnect
