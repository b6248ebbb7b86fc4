---
_rdmalab_packages:
  Debian: [python3-pyverbs, ibverbs-providers, rdma-core, iproute2, libstdc++6, gcc, libc6-dev, libibverbs-dev]
  RedHat: [python3-pyverbs, libibverbs, rdma-core, iproute, libstdc++, gcc, rdma-core-devel]
