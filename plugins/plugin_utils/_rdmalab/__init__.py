"""The program behind rdmalab.bench. It never imports Ansible."""
