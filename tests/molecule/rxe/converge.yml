---
- name: Start the daemons
  hosts: followers
  gather_facts: false
  roles:
    - rdmalab.bench.leader
    - rdmalab.bench.follower
