"""The program as deployed: an interpreter, and the cached folders that it runs from."""

from __future__ import annotations

import json
import os
import subprocess
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ._errors import DeploymentError

ENGINE_FILE = "engine.so"


@dataclass(frozen=True)
class Program:
    python: str
    path: Sequence[str]
    engine: str | None = None  # The folder of ENGINE_FILE.

    @property
    def folders(self) -> list[str]:
        return [*self.path, self.engine] if self.engine else list(self.path)

    def command(self, *arguments: str) -> list[str]:
        return [self.python, "-m", "_rdmalab", *arguments]

    def environment(self, base: Mapping[str, str]) -> dict[str, str]:
        variables = {
            **base,
            "PYTHONPATH": os.pathsep.join(filter(None, [*self.path, base.get("PYTHONPATH")])),
        }
        if self.engine:
            variables["RDMALAB_ENGINE"] = str(Path(self.engine, ENGINE_FILE))
        return variables

    def ask(
        self,
        arguments: Sequence[str],
        request: object,
        environment: Mapping[str, str],
        on_news: Mapping[str, Callable[[str], None]] | None = None,
    ) -> Any:
        """Run one of the program's commands, and return its result. `on_news` takes its other lines, by their kind."""
        answer: dict[str, Any] = {}
        with tempfile.TemporaryFile() as question, tempfile.TemporaryFile() as log:
            question.write(json.dumps(request, default=str).encode())
            question.seek(0)
            # With -m the working directory comes first on the path, and the user's may hold anything.
            with subprocess.Popen(
                self.command(*arguments),
                env=self.environment(environment),
                cwd=self.path[0],
                stdin=question,
                stdout=subprocess.PIPE,
                stderr=log,
            ) as process:
                for line in process.stdout or ():
                    # Libraries that a site preloads may print too.
                    answer.update(json.loads(line) if line.startswith(b'{"') else {})
                    for kind, take in (on_news or {}).items():
                        if kind in answer:
                            take(answer.pop(kind))
            if "result" in answer:
                return answer["result"]
            log.seek(0)
            said = log.read().decode(errors="replace")[-3000:]
        crash = f"`{arguments[0]}` ended with status {process.returncode}:\n{said}"
        raise DeploymentError(answer.get("error", crash))

    def compile_engine(self, verbs: bool, environment: Mapping[str, str]) -> bytes:
        with tempfile.TemporaryDirectory() as scratch:
            output = Path(scratch, ENGINE_FILE)
            done = subprocess.run(
                [self.python, "-m", "_rdmalab.deploy.compiler", str(output), *(["--verbs"] if verbs else [])],
                env=self.environment(environment),
                cwd=scratch,
                capture_output=True,
                text=True,
                check=False,
            )
            if done.returncode != 0:
                raise DeploymentError(done.stderr.strip())
            return output.read_bytes()
