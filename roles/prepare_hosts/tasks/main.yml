---
- name: Install a pyverbs that imports, the verbs providers and a compiler
  rdmalab.bench.verbs_packages:
    python: "{{ rdmalab_python | default(omit) }}"
    environment: "{{ rdmalab_environment | default(omit) }}"
    wheels: "{{ rdmalab_wheels | default(omit) }}"

- name: Find the default interface
  when: rdmalab_soft_roce | bool
  ansible.builtin.setup:
    gather_subset: ["!all", "!min", default_ipv4]

- name: Add a Soft-RoCE device
  when: rdmalab_soft_roce | bool
  rdmalab.bench.soft_roce:
    netdev: "{{ rdmalab_soft_roce_netdev | default(ansible_facts.default_ipv4.interface) }}"
