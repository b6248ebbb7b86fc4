---
- name: Read the Linux switches, if the inventory lists any
  hosts: "{{ 'switches' if groups.switches | default([]) | length > 0 else '!all' }}"
  gather_facts: false
  tasks:
    - name: Read the switches
      ansible.builtin.import_role:
        name: rdmalab.bench.discover
        tasks_from: switches

- name: Discover the fabric
  hosts: "{{ lookup('rdmalab.bench.followers') }}"
  gather_facts: false
  roles:
    - rdmalab.bench.discover
