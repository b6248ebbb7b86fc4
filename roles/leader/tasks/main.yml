---
- name: Start the leader
  run_once: true
  rdmalab.bench.leader:
    port: "{{ rdmalab_leader_port | default(omit) }}"
    keep: "{{ rdmalab_keep | default(omit) }}"
    idle_limit: "{{ rdmalab_idle_limit | default(omit) }}"
    tunnel: "{{ rdmalab_tunnel | default(omit) }}"
    leader_address: "{{ rdmalab_leader_address | default(omit) }}"
    wheels: "{{ rdmalab_wheels | default(omit) }}"
