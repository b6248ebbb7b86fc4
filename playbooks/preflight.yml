---
- name: Check the hosts and the paths between them
  hosts: "{{ lookup('rdmalab.bench.followers') }}"
  gather_facts: false
  roles:
    - role: rdmalab.bench.run
      vars:
        rdmalab_preflight_only: true
