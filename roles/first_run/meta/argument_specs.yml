---
argument_specs:
  main:
    short_description: Compare our figures with perftest's on two hosts
    options:
      rdmalab_defaults:
        description: The site's settings. Those that choose a path, such as C(dscp), apply to both tools.
        type: raw
      rdmalab_results_dir:
        description: Where the run makes its folder. By default V(results).
        type: path
      rdmalab_devices:
        description: The host's ports. The first one is tested.
        type: raw
      rdmalab_environment:
        description: Environment variables of the follower and of perftest, such as E(PATH).
        type: dict
