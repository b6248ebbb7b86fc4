---
namespace: rdmalab
name: bench
version: 0.3.0
description: Benchmark RDMA fabrics, and find the port that is at fault.
readme: README.md
authors:
  - The rdmalab.bench contributors
license:
  - Apache-2.0
tags: [networking, infrastructure, rdma, infiniband, roce, benchmark]
build_ignore:
  - .*
  - "*.tar.gz"
  - "*/__pycache__"
  - Makefile
  - ansible.cfg
  - lab
  - playbooks/collections
  - playbooks/results
  - pyproject.toml
  - requirements-dev.txt
  - results
  - run_benchmark.yml
  - tests
