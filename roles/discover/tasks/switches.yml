---
# The topology says which switches could not be read.
- name: Ask each switch about its cables
  when: not rdmalab_snmp | default(false)  # The control node reads those.
  become: "{{ rdmalab_become | default(omit) }}"
  ignore_errors: true  # noqa: ignore-errors
  ignore_unreachable: true
  rdmalab.bench.fabric_query:
    query: switch
  register: _rdmalab_switch_survey
