---
- name: Read the links after the run
  run_once: "{{ not (_rdmalab_reads_links | bool and _rdmalab_links.shares | length > 0) }}"  # To be skipped once.
  delegate_to: "{{ item.host }}"
  become: "{{ item.become or omit }}"
  ignore_errors: true  # noqa: ignore-errors
  ignore_unreachable: true
  rdmalab.bench.fabric_query:
    query: "{{ item.query }}"
    port: "{{ item.port | default(omit) }}"
    devices: "{{ rdmalab_devices | default(omit) }}"
  loop: "{{ _rdmalab_links.shares[inventory_hostname] | default([]) }}"
  loop_control:
    label: "{{ item.host }}"
  register: _rdmalab_links_after

- name: Write the results again, with what the links said
  run_once: true
  rdmalab.bench.switch_counters:
    run: "{{ rdmalab_result.run_dir }}"
    before: "{{ _rdmalab_links.walks }}"
    before_answers: _rdmalab_links_before
    after_answers: _rdmalab_links_after
    wheels: "{{ rdmalab_wheels | default(omit) }}"
  # A task that is skipped registers its variable too, and must not take the run's own result away.
  register: _rdmalab_judged_again

- name: Keep those results
  run_once: true
  ansible.builtin.set_fact:
    rdmalab_result: "{{ rdmalab_result | combine(_rdmalab_judged_again) }}"
