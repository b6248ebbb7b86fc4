---
- name: Judge a saved topology
  hosts: "{{ lookup('rdmalab.bench.followers', otherwise='localhost') }}"
  gather_facts: false
  run_once: true
  tasks:
    - name: Judge the cables and their signals
      rdmalab.bench.inspect:
        topology: "{{ rdmalab_topology | default(omit) }}"
        plan: "{{ rdmalab_plan | default(omit) }}"
        link_limits: "{{ rdmalab_link_limits | default(omit) }}"
        results_dir: "{{ rdmalab_results_dir | default(omit) }}"
        strict: "{{ rdmalab_strict | default(omit) }}"
        fail: false
      register: rdmalab_result

    - name: Fail unless the topology passed
      when: rdmalab_result.status != 'passed' and rdmalab_fail | default(true) | bool
      ansible.builtin.fail:
        msg: "{{ rdmalab_result.msg if ansible_check_mode else rdmalab_result.msg.splitlines()[0] }}"
