---
# Four followers in two racks, all on this machine. With no RDMA device they use TCP over loopback.
followers:
  vars:
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
    rdmalab_transport: [verbs, tcp]
  children:
    rack_a:
      vars:
        rdmalab_rack: a
      hosts:
        node01:
        node02:
    rack_b:
      vars:
        rdmalab_rack: b
      hosts:
        node03:
        node04:
