---
argument_specs:
  main:
    short_description: Install what verbs need, as root
    options:
      rdmalab_soft_roce:
        description: Also add a Soft-RoCE device, C(rxe0).
        type: bool
        default: false
      rdmalab_soft_roce_netdev:
        description: The interface under the Soft-RoCE device. By default, that of the default route.
        type: str
      rdmalab_python:
        description: The follower's interpreter. By default, one that has pyverbs.
        type: str
      rdmalab_environment:
        description: The follower's environment variables.
        type: dict
      rdmalab_wheels:
        description: A folder with Cython and the source of pyverbs, for a control node with no internet.
        type: path
