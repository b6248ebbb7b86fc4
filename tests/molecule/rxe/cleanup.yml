---
- name: Stop the daemons and remove their files
  ansible.builtin.import_playbook: ../../../playbooks/teardown.yml
