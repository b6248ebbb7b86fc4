---
- name: Show the leader's followers and queues
  hosts: "{{ lookup('rdmalab.bench.followers', otherwise='localhost') }}"
  gather_facts: false
  run_once: true
  tasks:
    - name: Ask the leader
      rdmalab.bench.status:
      register: _rdmalab_status

    - name: Show its answer
      ansible.builtin.debug:
        msg: "{{ _rdmalab_status.msg.splitlines() }}"
