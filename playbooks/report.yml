---
- name: Make a stored run's reports again
  hosts: "{{ lookup('rdmalab.bench.followers', otherwise='localhost') }}"
  gather_facts: false
  run_once: true
  tasks:
    - name: Write the reports
      rdmalab.bench.report:
        run: "{{ rdmalab_run | default(rdmalab_results_dir | default('results') ~ '/latest') }}"
