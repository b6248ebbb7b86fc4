---
- name: Drain the hosts that have an open fault, and resume those whose faults were cleared
  hosts: "{{ lookup('rdmalab.bench.followers', otherwise='localhost') }}"
  gather_facts: false
  run_once: true
  tasks:
    - name: Update Slurm's nodes
      delegate_to: "{{ rdmalab_slurm_host | default('localhost') }}"
      become: "{{ rdmalab_become | default(omit) }}"
      rdmalab.bench.drain:
        run: "{{ rdmalab_run | default(rdmalab_results_dir | default('results') ~ '/latest') }}"
        limit: "{{ rdmalab_drain_limit | default(omit) }}"
      register: _rdmalab_drain

    - name: Show what was done
      ansible.builtin.debug:
        msg: "{{ _rdmalab_drain.msg }}"
