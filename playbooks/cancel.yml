---
- name: Cancel runs, queued or running
  hosts: "{{ lookup('rdmalab.bench.followers', otherwise='localhost') }}"
  gather_facts: false
  run_once: true
  tasks:
    - name: Tell the leader
      rdmalab.bench.cancel:
        run: "{{ rdmalab_run | default(omit) }}"
      register: _rdmalab_cancel

    - name: Show its answer
      ansible.builtin.debug:
        msg: "{{ _rdmalab_cancel.msg }}"
