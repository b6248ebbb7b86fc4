---
- name: Compare our figures with perftest's on one pair of hosts
  hosts: "{{ lookup('rdmalab.bench.followers') }}"
  gather_facts: false
  any_errors_fatal: true
  roles:
    - rdmalab.bench.first_run
