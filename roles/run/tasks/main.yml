---
- name: Check the benchmark and the inventory
  when: not ansible_check_mode
  run_once: true
  check_mode: true
  rdmalab.bench.experiment: &benchmark
    benchmark: "{{ rdmalab_benchmark | default(omit) }}"
    set: "{{ rdmalab_set | default(omit) }}"
    defaults: "{{ rdmalab_defaults | default(omit) }}"
    transport: "{{ rdmalab_transport | default(omit) }}"
    results_dir: "{{ rdmalab_results_dir | default(omit) }}"
    metrics_file: "{{ rdmalab_metrics_file | default(omit) }}"
    baseline: "{{ rdmalab_baseline | default(omit) }}"
    retest: "{{ rdmalab_retest | default(omit) }}"
    resume: "{{ rdmalab_resume | default(omit) }}"
    tolerance: "{{ rdmalab_tolerance | default(omit) }}"
    patience: "{{ rdmalab_patience | default(omit) }}"
    strict: "{{ rdmalab_strict | default(omit) }}"
    topology: "{{ rdmalab_topology | default(omit) }}"
    plan: "{{ rdmalab_plan | default(omit) }}"
    link_limits: "{{ rdmalab_link_limits | default(omit) }}"
    switch_counters: "{{ _rdmalab_reads_links | bool and _rdmalab_links.expected | default(false) }}"
    preflight_only: "{{ rdmalab_preflight_only | default(omit) }}"
    wheels: "{{ rdmalab_wheels | default(omit) }}"
    # A failed task would print every flow, so the verdict has a task of its own.
    fail: false

# With --check, only the benchmark's own task runs. It then prints the plan.
- name: Run on the daemons
  block:
    - name: Start the leader
      when: not ansible_check_mode
      ansible.builtin.import_role:
        name: rdmalab.bench.leader
        rolespec_validate: false

    - name: Start the followers through Slurm
      when: _rdmalab_by_slurm | bool and not ansible_check_mode
      run_once: true
      rdmalab.bench.slurm_followers:
        leader_address: "{{ rdmalab_leader_address | default(omit) }}"
        patience: "{{ rdmalab_patience | default(omit) }}"
        wheels: "{{ rdmalab_wheels | default(omit) }}"

    # The run reports a host that fails here as not tested, and goes on with the others.
    - name: Start the followers
      when: not (ansible_check_mode or _rdmalab_by_slurm | bool)
      run_once: "{{ ansible_check_mode or _rdmalab_by_slurm | bool }}"  # To be skipped once, and not once for each host.
      ignore_errors: true  # noqa: ignore-errors
      ignore_unreachable: true
      ansible.builtin.import_role:
        name: rdmalab.bench.follower
        rolespec_validate: false

    - name: Read the links' counters before the load
      when: _rdmalab_reads_links | bool
      ansible.builtin.import_tasks: counters_before.yml

    - name: Run the benchmark
      run_once: true
      rdmalab.bench.experiment: *benchmark
      register: rdmalab_result

    - name: Add the links' counters to the results
      when: _rdmalab_reads_links | bool and _rdmalab_links.expected
      ansible.builtin.import_tasks: counters_after.yml

  always:
    - name: Stop the daemons, unless they are kept
      when: not ansible_check_mode
      run_once: true
      rdmalab.bench.leader:
        state: stopped
        unless_kept: true

- name: Fail unless the run passed
  vars:
    _rdmalab_fails: "{{ not ansible_check_mode and rdmalab_result.status != 'passed' and rdmalab_fail | default(true) | bool }}"
  when: _rdmalab_fails | bool
  run_once: "{{ not _rdmalab_fails | bool }}"  # To be skipped once.
  any_errors_fatal: true
  rdmalab.bench.verdict:
    brief: "{{ _rdmalab_prints_table is defined }}"
