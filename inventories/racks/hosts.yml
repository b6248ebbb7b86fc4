---
# Two racks of hosts with four rails each. Copy this file, put in your own hosts, and run:
#
#   ansible-playbook -i hosts.yml rdmalab.bench.run_benchmark -e rdmalab_benchmark=acceptance
followers:
  vars:
    # The ports in rail order. Rail 0 of one host talks to rail 0 of the others.
    # Storage and management ports are left out.
    rdmalab_devices: [mlx5_0, mlx5_1, mlx5_4, mlx5_5]
    # What this site's lossless class needs, for every benchmark that does not say otherwise.
    rdmalab_defaults:
      traffic_class: 106
  children:
    # Benchmarks can name these groups: `from: rack_a`.
    rack_a:
      vars:
        rdmalab_rack: a
      hosts:
        gpu[01:08].example.com:
    rack_b:
      vars:
        rdmalab_rack: b
        # Another model of server, with other names for the same four rails.
        rdmalab_devices: [mlx5_0, mlx5_3, mlx5_6, "mlx5_9:1"]
      hosts:
        gpu[09:16].example.com:
