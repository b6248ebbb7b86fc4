---
# The topology says which switches could not be read.
- name: Ask each switch about its cables
  become: "{{ rdmalab_become | default(omit) }}"
  ignore_errors: true  # noqa: ignore-errors
  ignore_unreachable: true
  rdmalab.bench.fabric_query:
    query: switch
  register: _rdmalab_switch_survey
