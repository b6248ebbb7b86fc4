---
_rdmalab_requires_links: "{{ rdmalab_switch_counters | default('auto') | string | lower != 'auto' }}"
# With `auto`, only a topology or root can give anything to read.
_rdmalab_reads_links: >-
  {{ not ansible_check_mode and (rdmalab_switch_counters | bool if _rdmalab_requires_links | bool
     else rdmalab_topology | default('', true) | length > 0 or rdmalab_become | default(false) | bool) }}
_rdmalab_by_slurm: "{{ rdmalab_launcher | default('ansible') == 'slurm' }}"
