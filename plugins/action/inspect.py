"""Judge a saved topology, and write a run's folder."""

from __future__ import annotations

import dataclasses
from pathlib import Path

from ..modules.inspect import DOCUMENTATION
from ..plugin_utils._actions.base import BenchAction, Options, Result
from ..plugin_utils._actions.plans import planned_topology
from ..plugin_utils._actions.stored_runs import stored_verdict, verdict
from ..plugin_utils._deployment.collection import collection_version
from ..plugin_utils._rdmalab import codec
from ..plugin_utils._rdmalab.fabric.signals.limits import read_link_limits
from ..plugin_utils._rdmalab.fabric.signals.sweep import read_sweep
from ..plugin_utils._rdmalab.launch import user_name
from ..plugin_utils._rdmalab.leader.run_folder import keep_inspection
from ..plugin_utils._rdmalab.model.link_readings import LinkReadings
from ..plugin_utils._rdmalab.verdicts.assemble import assemble
from ..plugin_utils._rdmalab.verdicts.inspection import inspection_of


class ActionModule(BenchAction):
    documentation = DOCUMENTATION

    def perform(self, options: Options) -> Result:
        path, limits = Path(options["topology"]), read_link_limits(options["link_limits"])
        (topology, _), saved = planned_topology(path, options["plan"]), read_sweep(path)
        record = inspection_of(topology, saved, limits)
        run = dataclasses.replace(
            record.run, version=collection_version(), strict=options["strict"], user=user_name()
        )
        record = dataclasses.replace(record, run=run)
        if self._task.check_mode:
            return verdict(
                codec.to_plain(assemble(record, readings=LinkReadings(saved))), "", options["fail"]
            )
        run_dir = keep_inspection(record, saved, Path(options["results_dir"]))
        return {"changed": True, **stored_verdict(str(run_dir), options["fail"])}
