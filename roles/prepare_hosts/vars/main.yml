---
_rdmalab_packages:
  Debian: [python3-pyverbs, ibverbs-providers, rdma-core, iproute2, gcc, libc6-dev, libibverbs-dev]
  RedHat: [python3-pyverbs, libibverbs, rdma-core, iproute, gcc, rdma-core-devel]
