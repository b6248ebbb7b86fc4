---
- name: Read the counters after the run
  run_once: true
  delegate_to: "{{ item.host }}"
  become: "{{ rdmalab_become | default(omit) }}"
  ignore_errors: true  # noqa: ignore-errors
  ignore_unreachable: true
  rdmalab.bench.fabric_query:
    query: counters
    port: "{{ item.port }}"
  loop: "{{ _rdmalab_subnets.readers }}"
  register: _rdmalab_counters_after

- name: Write the results again, with the counters
  run_once: true
  rdmalab.bench.switch_counters:
    run: "{{ rdmalab_result.run_dir }}"
    before: "{{ _rdmalab_counters_before.results }}"
    after: "{{ _rdmalab_counters_after.results }}"
    wheels: "{{ rdmalab_wheels | default(omit) }}"
  register: rdmalab_result
