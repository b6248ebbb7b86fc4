---
# `acceptance`, from the memory of each rail's nearest GPU. A slow port is tested again from host memory, which
# tells a bad cable from a bad way between the card and its GPU.
# For AMD GPUs: -e rdmalab_set=memory=rocm
name: gpu_acceptance
traffic:
  - name: scan
    pattern: scan
    mode: auto
    memory: cuda
    queue_pairs: 4 # One queue pair may not fill a fast port.
    outstanding: 128
