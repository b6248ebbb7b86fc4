---
# The client gives up at once if the server is not listening yet, so it is tried again.
- name: Run perftest's server and client
  environment: "{{ rdmalab_environment | default({}) }}"
  ansible.builtin.command:
    argv: >-
      {{ ['sh', '-c', _rdmalab_script, 'sh'] + _rdmalab_perftest.commands[_rdmalab_test][inventory_hostname] }}
    expand_argument_vars: false
  vars:
    _rdmalab_script: |
      for try in $(seq 15); do
        output=$(timeout 45 "$@" 2>&1)
        status=$?
        case $output in *"Couldn't connect"*) sleep 1 ;; *) break ;; esac
      done
      echo "$output"
      exit $status
  changed_when: false
  failed_when: false
  register: _rdmalab_answer

- name: Keep its answer
  ansible.builtin.set_fact:
    _rdmalab_answers: "{{ _rdmalab_answers + [_rdmalab_answer] }}"
