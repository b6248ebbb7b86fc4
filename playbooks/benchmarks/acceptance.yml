---
# Tests every pair of hosts, in both directions and on every rail, and names the ports that are bad.
# With rdmalab_topology, a fleet whose pairs would take over ten minutes is tested with `mode: cover` instead.
# For three partners a port rather than all: -e rdmalab_set=mode=quick
name: acceptance
traffic:
  - name: scan
    pattern: scan
    mode: auto
    queue_pairs: 4 # One queue pair may not fill a fast port.
    outstanding: 128
