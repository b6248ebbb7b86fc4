---
- name: Check the hosts and the paths between them
  hosts: "{{ lookup('rdmalab.bench.followers') }}"
  gather_facts: false
  tasks:
    # Ansible would check the role's variables in a task for each host. The role checks them all in one.
    - name: Run the checks
      ansible.builtin.import_role:
        name: rdmalab.bench.run
        rolespec_validate: false
      vars:
        rdmalab_preflight_only: true
        _rdmalab_prints_table: true
