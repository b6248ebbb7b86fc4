---
# Bandwidth by message size, as `ib_write_bw -a` gives it. For READs: -e rdmalab_set=op=read
name: bandwidth
duration: 1s
warmup: 200ms
traffic:
  - name: stream
    pattern: pairs
    op: write
    queue_pairs: 4 # One queue pair may not fill a fast port.
    outstanding: 128
sweep:
  size: 1KiB..1MiB
