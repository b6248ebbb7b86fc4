---
# The kernel's own numbers, read without any of the collection's code.
- name: Read the counters of the device and its link
  vars:
    number: "{{ inventory_hostname | replace('node', '') }}"
  ansible.builtin.raw: >-
    cd /sys/class/infiniband/rxe{{ number }}/ports/1/hw_counters && grep . sent_pkts duplicate_request &&
    cd /sys/class/net/e{{ number }}/statistics && grep . tx_bytes rx_bytes
  changed_when: false
  register: printed

- name: Add them to the readings
  ansible.builtin.set_fact:
    readings: "{{ readings | default([]) + [printed.stdout | replace(':', ': ') | from_yaml] }}"
