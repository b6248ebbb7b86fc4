---
- name: Join the stored runs into a sign-off
  hosts: "{{ lookup('rdmalab.bench.followers', otherwise='localhost') }}"
  gather_facts: false
  run_once: true
  tasks:
    - name: Write the sign-off
      rdmalab.bench.sign_off:
        results_dir: "{{ rdmalab_results_dir | default(omit) }}"
        # With no inventory the play runs on the implicit localhost, which is in no group.
        hosts: "{{ ansible_play_hosts_all if groups['all'] else [] }}"
        accept: "{{ rdmalab_accept | default(omit) }}"
        burn_in: "{{ rdmalab_burn_in | default(omit) }}"
        fail: false
      register: rdmalab_result

    - name: Fail unless it can be signed
      when: rdmalab_result.status != 'passed'
      ansible.builtin.fail:
        msg: "{{ rdmalab_result.msg }}"
