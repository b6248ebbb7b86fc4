---
- name: Run a benchmark
  ansible.builtin.import_playbook: playbooks/run_benchmark.yml
