---
# Does traffic flow at all? The first half of the hosts write to the second half.
name: smoke
duration: 1500ms
traffic:
  - name: write
    pattern: pairs
    op: write
    size: 64KiB
