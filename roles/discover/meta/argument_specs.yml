---
argument_specs:
  main:
    short_description: Read the fabric's switches and cables from the followers, and write them to a folder
    options:
      rdmalab_topology:
        description: The folder to write. By default V(topology).
        type: path
      rdmalab_plan:
        description: The cabling plan to compare the topology with, as a CSV file, an Excel workbook or a Graphviz file.
        type: path
      rdmalab_adaptive_routing:
        description: Whether the switches route adaptively. By default, InfiniBand switches that can are taken to.
        type: bool
      rdmalab_become:
        description: Run the tools as root.
        type: bool
      rdmalab_devices:
        description: The host's ports. By default, all of them.
        type: raw
      rdmalab_link_limits:
        description: Overrides of the limits on bit errors, light and flaps, as a mapping or as V(raw_ber=1e-7).
        type: raw
  switches:
    short_description: Ask Linux switches about their cables, in a play before that of the followers
    options:
      rdmalab_become:
        description: Run the tools as root.
        type: bool
