"""Reading metrics.prom in tests, and checking it with the real promtool."""

import json
import re
import subprocess

from .ibsim import program


def promtool(*arguments, text=b""):
    done = subprocess.run([program("promtool"), *arguments], input=text, capture_output=True, check=False)
    assert done.returncode == 0, (done.stdout + done.stderr).decode()


class Samples:
    def __init__(self, text):
        self.all = [
            (
                name,
                {key: json.loads(said) for key, said in re.findall(r'(\w+)=("(?:[^"\\]|\\.)*")', labels)},
                value,
            )
            for name, labels, value in re.findall(
                r"^rdmalab_(\w+)\{(.*)\} (\S+)$", text.decode(), re.MULTILINE
            )
        ]

    def where(self, name, **labels):
        return [
            (its, float(value))
            for one, its, value in self.all
            if one == name and labels.items() <= its.items()
        ]

    def value(self, name, **labels):
        ((_, value),) = self.where(name, **labels)
        return value

    def total(self, name, **labels):
        return sum(value for _, value in self.where(name, **labels))

    @property
    def state(self):
        (state,) = (labels["state"] for labels, value in self.where("run_state") if value)
        return state
