---
# Storage-like traffic between all hosts: small requests, reads of many sizes and a few large writes.
name: mixed
traffic:
  - name: mix
    pattern: uniform_random
    outstanding: 64
    ops:
      - { op: send, size: 64..512, weight: 5 }
      - { op: read, size: { 4KiB: 3, 64KiB: 1 }, weight: 4 }
      - { op: write, size: 256KiB, weight: 1 }
