---
- name: Compare two stored runs
  hosts: "{{ lookup('rdmalab.bench.followers', otherwise='localhost') }}"
  gather_facts: false
  run_once: true
  tasks:
    - name: Ask for a baseline
      when: not rdmalab_baseline | default('') | length > 0
      ansible.builtin.fail:
        msg: Name the earlier run's folder with -e rdmalab_baseline=results/FOLDER.

    - name: Compare the runs
      rdmalab.bench.report:
        run: "{{ rdmalab_run | default(rdmalab_results_dir | default('results') ~ '/latest') }}"
        baseline: "{{ rdmalab_baseline }}"
        tolerance: "{{ rdmalab_tolerance | default(omit) }}"
      register: rdmalab_result

    - name: Fail unless the run passed
      when: rdmalab_result.status != 'passed' and rdmalab_fail | default(true) | bool
      ansible.builtin.fail:
        msg: "{{ rdmalab_result.msg.splitlines()[0] }}" # The table has the findings.
