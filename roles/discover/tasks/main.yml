---
# The topology says which hosts and subnets could not be read.
- name: Ask each host about its cables and its InfiniBand subnets
  when: "'switches' not in group_names"
  become: "{{ rdmalab_become | default(omit) }}"
  ignore_errors: true  # noqa: ignore-errors
  ignore_unreachable: true
  rdmalab.bench.fabric_query:
    query: host
    devices: "{{ rdmalab_devices | default(omit) }}"
  register: _rdmalab_host_survey

- name: Choose a host on each InfiniBand subnet
  run_once: true
  rdmalab.bench.discovery:
    host_answers: _rdmalab_host_survey
  register: _rdmalab_subnets

- name: Read each subnet's switches and routes
  run_once: true
  delegate_to: "{{ item.host }}"
  become: "{{ rdmalab_become | default(omit) }}"
  ignore_errors: true  # noqa: ignore-errors
  ignore_unreachable: true
  rdmalab.bench.fabric_query:
    query: subnet
    port: "{{ item.port }}"
  loop: "{{ _rdmalab_subnets.readers }}"
  register: _rdmalab_subnet_surveys

- name: Write the topology
  run_once: true
  rdmalab.bench.discovery:
    dest: "{{ rdmalab_topology | default('topology') }}"
    plan: "{{ rdmalab_plan | default(omit) }}"
    host_answers: _rdmalab_host_survey
    switch_answers: _rdmalab_switch_survey
    subnet_answers: "{{ _rdmalab_subnet_surveys.results }}"
    link_limits: "{{ rdmalab_link_limits | default(omit) }}"
    adaptive_routing: "{{ rdmalab_adaptive_routing | default(omit) }}"
