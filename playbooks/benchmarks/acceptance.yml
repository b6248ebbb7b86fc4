---
# Tests every pair of hosts, in both directions and on every rail, and names the ports that are bad.
# For three partners a port rather than all: -e rdmalab_set=mode=quick
name: acceptance
traffic:
  - name: scan
    pattern: scan
    mode: full
    queue_pairs: 4 # One queue pair may not fill a fast port.
    outstanding: 128
