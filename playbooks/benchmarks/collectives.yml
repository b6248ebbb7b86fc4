---
# Completion time and bus bandwidth over all hosts. The team picks the best algorithm that it has.
name: collectives
duration: 1s
warmup: 200ms
sweep:
  size: [1KiB, 64KiB, 1MiB]
experiments:
  - name: allreduce
    traffic:
      - pattern: allreduce
  - name: alltoall
    traffic:
      - pattern: alltoall
  - name: broadcast
    traffic:
      - pattern: broadcast
