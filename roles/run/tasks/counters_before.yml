---
- name: Find a host on each InfiniBand subnet
  run_once: true
  rdmalab.bench.switch_counters:
    topology: "{{ rdmalab_topology | default(omit) }}"
  register: _rdmalab_subnets

# The results say which counters could not be read.
- name: Read the counters before the run
  run_once: true
  delegate_to: "{{ item.host }}"
  become: "{{ rdmalab_become | default(omit) }}"
  ignore_errors: true  # noqa: ignore-errors
  ignore_unreachable: true
  rdmalab.bench.fabric_query:
    query: counters
    port: "{{ item.port }}"
  loop: "{{ _rdmalab_subnets.readers }}"
  register: _rdmalab_counters_before
