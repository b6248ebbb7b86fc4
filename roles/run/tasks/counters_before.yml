---
- name: Find where to read the links, and read the switches that speak SNMP
  run_once: true
  rdmalab.bench.switch_counters:
    topology: "{{ rdmalab_topology | default(omit) }}"
    required: "{{ _rdmalab_requires_links }}"
    become: "{{ rdmalab_become | default(omit) }}"
  register: _rdmalab_links

# The results say which counters could not be read.
- name: Read the links before the run
  run_once: "{{ not (_rdmalab_reads_links | bool and _rdmalab_links.shares | length > 0) }}"  # To be skipped once.
  delegate_to: "{{ item.host }}"
  become: "{{ item.become or omit }}"
  ignore_errors: true  # noqa: ignore-errors
  ignore_unreachable: true
  rdmalab.bench.fabric_query:
    query: "{{ item.query }}"
    port: "{{ item.port | default(omit) }}"
    devices: "{{ rdmalab_devices | default(omit) }}"
  loop: "{{ _rdmalab_links.shares[inventory_hostname] | default([]) }}"
  loop_control:
    label: "{{ item.host }}"
  register: _rdmalab_links_before
