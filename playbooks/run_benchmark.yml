---
- name: Run a benchmark
  hosts: "{{ lookup('rdmalab.bench.followers') }}"
  gather_facts: false
  roles:
    - rdmalab.bench.run
