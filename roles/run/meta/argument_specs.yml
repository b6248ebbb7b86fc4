---
argument_specs:
  main:
    short_description: Start the daemons, run a benchmark, stop them, and set rdmalab_result
    options:
      rdmalab_benchmark:
        description:
          - A shipped benchmark's name, a file's path, or the benchmark itself. By default V(smoke).
          - It may also be a perftest or nccl-tests command line, such as V(ib_write_bw -a -q 4).
        type: raw
      rdmalab_set:
        description: Overrides of the benchmark's keys, as a mapping or as V(size=4KiB,load.rate=10Gb/s).
        type: raw
      rdmalab_defaults:
        description: Values for the keys that the benchmark leaves out, as a mapping or as V(dscp=26,mtu=4096).
        type: raw
      rdmalab_transport:
        description: The transport. V(verbs), V(tcp), or a list in order of preference. By default V(verbs).
        type: raw
      rdmalab_results_dir:
        description: Where each run makes its folder. By default V(results).
        type: path
      rdmalab_metrics_file:
        description: A second place for C(metrics.prom), such as node_exporter's textfile folder.
        type: path
      rdmalab_baseline:
        description: An earlier run's folder, to compare with.
        type: path
      rdmalab_retest:
        description: An earlier run's folder, whose findings to test again.
        type: path
      rdmalab_resume:
        description: An interrupted run's folder, to finish.
        type: path
      rdmalab_tolerance:
        description: The smallest change that counts as a regression. By default V(5%).
        type: raw
      rdmalab_strict:
        description: Fail the run if it has any warning about the fabric.
        type: bool
      rdmalab_topology:
        description: The folder that the C(discover) playbook wrote, or a saved output of C(ibnetdiscover).
        type: path
      rdmalab_plan:
        description: The cabling plan to compare the topology with, as a CSV file, an Excel workbook or a Graphviz file.
        type: path
      rdmalab_link_limits:
        description: Overrides of the limits on bit errors, light and flaps, as a mapping or as V(raw_ber=1e-7).
        type: raw
      rdmalab_switch_counters:
        description: Read the switches and links before and after the run. V(true), V(false) or, by default, V(auto).
        type: raw
      rdmalab_become:
        description: Become root to read the switches and the hosts' links, and for nothing else.
        type: bool
      rdmalab_preflight_only:
        description: Check the hosts and their paths, and run no benchmark.
        type: bool
      rdmalab_fail:
        description: V(false) lets the play go on after a bad verdict.
        type: bool
      rdmalab_keep:
        description: Leave the daemons up for the next run.
        type: bool
      rdmalab_idle_limit:
        description: How long daemons that O(rdmalab_keep) left up wait for the next run. By default V(1h).
        type: str
      rdmalab_leader_port:
        description: The leader's port. By default 18520, or any free one.
        type: int
      rdmalab_launcher:
        description: What starts the followers. With V(slurm), it is C(srun), in the job that Ansible runs in.
        type: str
        choices: [ansible, slurm]
      rdmalab_patience:
        description: How long a daemon may be silent, or slow to start, such as V(5m).
        type: raw
      rdmalab_leader_address:
        description: Where followers dial the leader. By default it is found.
        type: str
      rdmalab_tunnel:
        description: Reach the leader through SSH. V(true), V(false) or, by default, V(auto).
        type: raw
      rdmalab_wheels:
        description: A folder of wheels, for a control node with no internet.
        type: path
      rdmalab_rack:
        description: The host's rack.
        type: str
      rdmalab_unit:
        description: The height of the host, or of a switch, in its rack.
        type: raw
      rdmalab_devices:
        description: The host's ports in rail order. By default they are found.
        type: raw
      rdmalab_addresses:
        description: The host's IP address on each C(tcp) rail.
        type: raw
      rdmalab_link_rate:
        description: The rate that the host's rails were built for, such as V(400Gb/s).
        type: raw
      rdmalab_python:
        description: The follower's interpreter. By default, one that has pyverbs.
        type: str
      rdmalab_environment:
        description: The follower's environment variables.
        type: dict
