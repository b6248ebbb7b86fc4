---
# Small messages a second from one thread, and what chaining them gains.
name: message_rate
duration: 1s
warmup: 200ms
traffic:
  - name: small
    pattern: pairs
    op: write
    size: 64
sweep:
  queue_pairs: [1, 8]
  batch: [1, 8, 32]
