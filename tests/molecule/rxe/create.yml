---
- name: Provide the hosts
  hosts: localhost
  gather_facts: false
  vars:
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
  tasks:
    - name: Start three containers, in the lab that RDMALAB_LAB_DIR names or in a new one
      ansible.builtin.command:
        chdir: "{{ playbook_dir }}/../../.."
        argv:
          - "{{ ansible_playbook_python }}"
          - -m
          - lab
          - up
          - --hosts=3
          - --dir={{ lookup('env', 'RDMALAB_LAB_DIR') or molecule_ephemeral_directory ~ '/lab' }}
          - --inventory={{ molecule_ephemeral_directory }}/inventory/lab.yml
      changed_when: true
