---
- name: Install what verbs need
  hosts: "{{ lookup('rdmalab.bench.followers') }}"
  gather_facts: false
  become: true
  roles:
    - rdmalab.bench.prepare_hosts
