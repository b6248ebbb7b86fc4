---
- name: Stop the daemons, and remove their files from the hosts
  hosts: "{{ lookup('rdmalab.bench.followers') }}"
  gather_facts: false
  tasks:
    - name: Stop the leader
      run_once: true
      rdmalab.bench.leader:
        state: absent
        force: "{{ rdmalab_force | default(omit) }}"
      register: _rdmalab_leader

    - name: Leave a leader that another run holds
      run_once: true
      when: _rdmalab_leader.held
      ansible.builtin.fail:
        msg: Another run holds the leader. Wait for it, cancel it, or add -e rdmalab_force=true.

    - name: Remove the followers
      rdmalab.bench.follower:
        state: absent
        environment: "{{ rdmalab_environment | default(omit) }}"

    - name: Remove the node check, if asked to
      when: rdmalab_remove_node_check | default(false) | bool
      become: "{{ rdmalab_become | default(omit) }}"
      rdmalab.bench.node_check:
        state: absent
        prefix: "{{ rdmalab_prefix | default(omit) }}"
