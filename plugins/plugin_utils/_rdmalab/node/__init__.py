"""rdmalab-node-check: one host against the state in which it was accepted, with no leader and no network."""
