---
- name: Give up the hosts
  hosts: localhost
  gather_facts: false
  vars:
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
  tasks:
    - name: Shut down the lab, if the scenario booted its own
      ansible.builtin.command:
        chdir: "{{ playbook_dir }}/../../.."
        argv: ["{{ ansible_playbook_python }}", -m, lab, down, "--dir={{ molecule_ephemeral_directory }}/lab"]
      changed_when: true
