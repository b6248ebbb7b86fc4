"""The documentation of plugins/action/experiment.py."""

from __future__ import annotations

DOCUMENTATION = r"""
module: experiment
short_description: Run a benchmark on the play's hosts
version_added: 0.1.0
description:
  - Checks the benchmark and the inventory, queues the work with the leader, and shows its progress.
  - The leader and the followers must be running. In check mode it needs neither, and only checks.
  - With C(--check) it prints the plan, with flows, queue pairs, memory and time.
author: The rdmalab.bench contributors
options:
  benchmark:
    description:
      - A shipped benchmark's name, a file's path, or the benchmark itself. By default V(smoke).
      - It may also be a perftest or nccl-tests command line, such as V(ib_write_bw -a -q 4).
    type: raw
  set:
    description: Overrides of the benchmark's keys, as a mapping or as V(size=4KiB,load.rate=10Gb/s).
    type: raw
  defaults:
    description: Values for the keys that the benchmark leaves out, as a mapping or as V(dscp=26,mtu=4096).
    type: raw
  transport:
    description: The transport. V(verbs), V(tcp), or a list in order of preference.
    type: raw
    default: verbs
  results_dir:
    description: Where the run makes its folder, and points the link C(latest) at it.
    type: path
    default: results
  metrics_file:
    description: A second place for C(metrics.prom), as a folder or a file whose name ends in C(.prom).
    type: path
    version_added: 0.2.0
  baseline:
    description: An earlier run's folder, to compare with.
    type: path
  retest:
    description:
      - An earlier run's folder, whose faults this run must clear. For C(latest), all that are open.
      - Without O(benchmark) and O(set), it runs the benchmarks that found them.
    type: path
  resume:
    description: An interrupted run's folder, to finish.
    type: path
  tolerance:
    description: The smallest change from O(baseline) that counts as a regression.
    type: raw
    default: 5%
  patience:
    description:
      - How long the leader or a follower may be silent before it is given up, such as V(5m).
      - By default a follower gets 10 s, and the leader a tenth of the run's length, from 20 s to 15 minutes.
    type: raw
    version_added: 0.3.0
  strict:
    description: Fail the run if it has any warning about the fabric.
    type: bool
    default: false
  topology:
    description:
      - The folder that the C(discover) playbook wrote, or a saved output of C(ibnetdiscover).
      - With it, findings name switch ports and cables, and a scan can use C(mode=cover).
    type: path
    version_added: 0.2.0
  plan:
    description: The cabling plan to compare the topology with, as a CSV file, an Excel workbook or a Graphviz file.
    type: path
    version_added: 0.3.0
  link_limits:
    description: Overrides of the limits on bit errors, light and flaps, as a mapping or as V(raw_ber=1e-7).
    type: raw
    version_added: 0.3.0
  switch_counters:
    description:
      - Expect M(rdmalab.bench.switch_counters) to add the links' counters to this run afterwards.
      - Until it has, the results warn that the counters were not read.
    type: bool
    default: false
    version_added: 0.2.0
  preflight_only:
    description: Check the hosts and the paths between them, and run no benchmark.
    type: bool
    default: false
  fail:
    description: Fail unless RV(status) is V(passed). Bad input fails in any case.
    type: bool
    default: true
extends_documentation_fragment:
  - rdmalab.bench.options
  - rdmalab.bench.options.check_mode
  - rdmalab.bench.options.control_node
"""

EXAMPLES = r"""
- name: Measure 4 KiB READs between pairs of hosts
  run_once: true
  rdmalab.bench.experiment:
    benchmark:
      traffic:
        - op: read
          size: 4KiB
  register: reads
"""

RETURN = r"""
status:
  description: V(passed), V(failed), V(error) or V(not_run).
  returned: always
  type: str
experiments:
  description: The numbers, as in results.json, with one item for each sweep point and repeat.
  returned: always
  type: list
  elements: dict
findings:
  description: The errors and warnings, as in results.json.
  returned: always
  type: list
  elements: dict
verdicts:
  description: Each host as V(good), V(bad), V(suspect) or V(not_tested), with the reason.
  returned: always
  type: list
  elements: dict
unreachable_hosts:
  description: The hosts whose followers did not start because Ansible could not reach them.
  returned: after a run
  type: list
  elements: str
  version_added: 0.3.0
run_dir:
  description: The folder with results.json and the reports. Null if nothing was written.
  returned: always
  type: str
"""
