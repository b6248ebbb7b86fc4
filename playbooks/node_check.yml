---
- name: Install rdmalab-node-check, with the state in which each host was last accepted
  hosts: "{{ lookup('rdmalab.bench.followers') }}"
  gather_facts: false
  tasks:
    - name: Install the node check
      become: "{{ rdmalab_become | default(omit) }}"
      rdmalab.bench.node_check:
        results_dir: "{{ rdmalab_results_dir | default(omit) }}"
        run: "{{ rdmalab_run | default(omit) }}"
        prefix: "{{ rdmalab_prefix | default(omit) }}"
        link_limits: "{{ rdmalab_link_limits | default(omit) }}"
        python: "{{ rdmalab_python | default(omit) }}"
        environment: "{{ rdmalab_environment | default(omit) }}"
