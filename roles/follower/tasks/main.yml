---
- name: Start the followers
  vars:
    _rdmalab_last_try: false
  rdmalab.bench.follower: &follower
    rack: "{{ rdmalab_rack | default(omit) }}"
    devices: "{{ rdmalab_devices | default(omit) }}"
    addresses: "{{ rdmalab_addresses | default(omit) }}"
    link_rate: "{{ rdmalab_link_rate | default(omit) }}"
    python: "{{ rdmalab_python | default(omit) }}"
    environment: "{{ rdmalab_environment | default(omit) }}"
    tunnel: "{{ rdmalab_tunnel | default(omit) }}"
    leader_address: "{{ rdmalab_leader_address | default(omit) }}"
    patience: "{{ rdmalab_patience | default(omit) }}"
    wheels: "{{ rdmalab_wheels | default(omit) }}"
    last_try: "{{ _rdmalab_last_try }}"
  register: _rdmalab_follower

- name: See whether any host waited for another to compile the engine
  run_once: true
  ansible.builtin.set_fact:
    _rdmalab_any_waited: >-
      {{ ansible_play_batch | map('extract', hostvars, ['_rdmalab_follower', 'needs_engine']) | select('defined') | list | length > 0 }}

- name: Start those that waited for another host to compile the engine
  run_once: "{{ not _rdmalab_any_waited | default(false) }}"  # To be skipped once, and not once for each host.
  when: _rdmalab_follower.needs_engine is defined
  vars:
    _rdmalab_last_try: true
  rdmalab.bench.follower: *follower
