"""A test lab that needs no RDMA hardware: containers with Soft-RoCE devices, in a QEMU guest."""
