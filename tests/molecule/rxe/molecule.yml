---
# Three Soft-RoCE hosts, reached over SSH. Run `molecule test -s rxe` in tests/.
# A prerun would install a copy of the collection, which would then shadow the clone.
prerun: false

ansible:
  cfg:
    defaults:
      collections_path: ${MOLECULE_PROJECT_DIRECTORY}/../playbooks/collections
      callback_result_format: yaml
  executor:
    args:
      ansible_playbook:
        # Converge, idempotence and verify share one set of daemons.
        - --extra-vars=rdmalab_keep=true

scenario:
  test_sequence:
    - create
    - converge
    - idempotence
    - verify
    - cleanup
    - destroy
