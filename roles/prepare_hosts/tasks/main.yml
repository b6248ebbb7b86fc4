---
- name: Find the distribution and the default interface
  ansible.builtin.setup:
    gather_subset: ["!all", "!min", distribution, pkg_mgr, default_ipv4]

- name: Refuse a distribution whose package names are not known
  when: ansible_facts.os_family not in _rdmalab_packages
  ansible.builtin.fail:
    msg: >-
      prepare_hosts knows the Debian and Red Hat families, not {{ ansible_facts.os_family }}.
      Install the like of {{ _rdmalab_packages.Debian | join(', ') }} yourself.

- name: Refresh the package lists
  when: ansible_facts.os_family == 'Debian'
  ansible.builtin.apt:
    cache_valid_time: 86400

- name: Install pyverbs, the verbs providers and a compiler
  ansible.builtin.package:
    name: "{{ _rdmalab_packages[ansible_facts.os_family] }}"

- name: Add a Soft-RoCE device
  when: rdmalab_soft_roce | bool
  rdmalab.bench.soft_roce:
    netdev: "{{ rdmalab_soft_roce_netdev | default(ansible_facts.default_ipv4.interface) }}"
