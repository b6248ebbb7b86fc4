---
- name: Plan the tests
  run_once: true
  rdmalab.bench.first_run:
    defaults: "{{ rdmalab_defaults | default(omit) }}"
  register: _rdmalab_plan

- name: Check the tests and the inventory
  run_once: true
  check_mode: true
  rdmalab.bench.experiment: &benchmark
    benchmark: "{{ _rdmalab_plan.benchmark }}"
    results_dir: "{{ rdmalab_results_dir | default(omit) }}"
    wheels: "{{ rdmalab_wheels | default(omit) }}"
    fail: false

- name: Run both tools
  when: not ansible_check_mode
  block:
    # perftest exits with 1 after it prints its version, and a host may have no lscpu.
    - name: Read perftest's version and the processor's model
      environment: "{{ rdmalab_environment | default({}) }}"
      ansible.builtin.command:
        argv: [sh, -c, "ib_write_bw --version; LC_ALL=C lscpu; true"]
      changed_when: false
      register: _rdmalab_tools

    - name: Ask for perftest
      when: _rdmalab_tools.stdout is not search('(?m)^Version')
      ansible.builtin.fail:
        msg: >-
          ib_write_bw does not run on {{ inventory_hostname }}. Install the package perftest there, or give
          its folder in PATH with rdmalab_environment. {{ _rdmalab_tools.stderr }}

    - name: Start the leader
      ansible.builtin.import_role:
        name: rdmalab.bench.leader
        rolespec_validate: false

    # perftest's figures are worth having even if ours are missing.
    - name: Start the followers
      ignore_errors: true  # noqa: ignore-errors
      ansible.builtin.import_role:
        name: rdmalab.bench.follower
        rolespec_validate: false

    - name: Run our tests
      run_once: true
      rdmalab.bench.experiment: *benchmark
      register: rdmalab_result

    - name: Give perftest the same ports and paths
      run_once: true
      rdmalab.bench.first_run:
        run: "{{ rdmalab_result.run_dir }}"
      register: _rdmalab_perftest

    - name: Begin with no answers from perftest
      ansible.builtin.set_fact:
        _rdmalab_answers: []

    # A task for each test, since the two hosts would not keep in step through a loop within one task.
    - name: Run perftest
      ansible.builtin.include_tasks: perftest.yml
      loop: "{{ range(_rdmalab_perftest.commands | length) | list }}"
      loop_control:
        loop_var: _rdmalab_test

    - name: Compare the figures
      run_once: true
      vars:
        _rdmalab_pair: "{{ ansible_play_hosts_all }}"
      rdmalab.bench.first_run:
        run: "{{ rdmalab_result.run_dir }}"
        answers: "{{ dict(_rdmalab_pair | zip(_rdmalab_pair | map('extract', hostvars, '_rdmalab_answers'))) }}"
        tools: "{{ dict(_rdmalab_pair | zip(_rdmalab_pair | map('extract', hostvars, ['_rdmalab_tools', 'stdout']))) }}"

  always:
    - name: Stop the daemons, unless they are kept
      run_once: true
      rdmalab.bench.leader:
        state: stopped
        unless_kept: true
