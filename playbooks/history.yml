---
- name: Show each cable across the stored runs
  hosts: "{{ lookup('rdmalab.bench.followers', otherwise='localhost') }}"
  gather_facts: false
  run_once: true
  tasks:
    - name: Write the history
      rdmalab.bench.history:
        results_dir: "{{ rdmalab_results_dir | default(omit) }}"
