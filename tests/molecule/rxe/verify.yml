---
- name: Read the counters before the run
  hosts: followers
  gather_facts: false
  tasks:
    - name: Read the counters
      ansible.builtin.import_tasks: tasks/read_counters.yml

- name: Run a counted benchmark
  ansible.builtin.import_playbook: ../../../playbooks/run_benchmark.yml
  vars:
    rdmalab_results_dir: "{{ lookup('env', 'MOLECULE_EPHEMERAL_DIRECTORY') }}/results"
    rdmalab_benchmark:
      traffic:
        - {pattern: ring, op: write, size: 8KiB, count: 200}

- name: Check the results against the counters
  hosts: followers
  gather_facts: false
  vars:
    results: "{{ lookup('file', rdmalab_result.run_dir ~ '/results.json') | from_json }}"
    entry: "{{ results.experiments[0].traffic[0] }}"
    flow_out: "{{ entry.flows | selectattr('from', '==', inventory_hostname) | first }}"
    flow_in: "{{ entry.flows | selectattr('to', '==', inventory_hostname) | first }}"
    # A WRITE is two packets of 4 KiB and one acknowledgement. Each has 58 bytes of Ethernet, IP, UDP, BTH
    # and ICRC; the first adds a RETH of 16, and the acknowledgement an AETH of 4.
    write_bytes: "{{ 8192 + 2 * 58 + 16 }}"
    ack_bytes: 62
    frame_bytes: "{{ 4096 + 58 + 16 }}"
    # Preflight's probes and ARP.
    other_packets: 40
    other_bytes: 50000
    # A guest that stalls sends packets again, and they arrive as duplicates.
    resent: >-
      {{ ansible_play_hosts | map('extract', hostvars, ['readings', 1, 'duplicate_request']) | sum
         - ansible_play_hosts | map('extract', hostvars, ['readings', 0, 'duplicate_request']) | sum }}
  tasks:
    - name: Read the counters
      ansible.builtin.import_tasks: tasks/read_counters.yml

    - name: Check that the results hold what was asked for
      ansible.builtin.assert:
        quiet: true
        that:
          - results.status == 'passed'
          - results.experiments | map(attribute='transport') | list == ['verbs']
          - entry.flows | length == 3
          - flow_out.ops == 200
          - entry.ops == 3 * 200
          - entry.bytes == 3 * 200 * 8192

    - name: Check that the device and the link carried that much, and no more
      vars:
        counted: "{{ readings[1][item.counter] - readings[0][item.counter] }}"
      ansible.builtin.assert:
        quiet: true
        that: 0 <= counted | int - item.reported | int <= item.allowance | int
        fail_msg: >-
          {{ item.counter }} rose by {{ counted }}. The results account for {{ item.reported }},
          and other traffic for at most {{ item.allowance }}.
      loop:
        - counter: sent_pkts
          reported: "{{ 2 * flow_out.ops + flow_in.ops }}"
          allowance: "{{ other_packets + 2 * resent | int }}"
        - counter: tx_bytes
          reported: "{{ flow_out.ops * write_bytes | int + flow_in.ops * ack_bytes }}"
          allowance: "{{ other_bytes + resent | int * frame_bytes | int }}"
        - counter: rx_bytes
          reported: "{{ flow_in.ops * write_bytes | int + flow_out.ops * ack_bytes }}"
          allowance: "{{ other_bytes + resent | int * frame_bytes | int }}"
      loop_control:
        label: "{{ item.counter }}"
