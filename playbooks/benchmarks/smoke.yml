---
# Does traffic flow at all? The first half of the hosts write to the second half.
name: smoke
traffic:
  - name: write
    pattern: pairs
    op: write
    size: 64KiB
