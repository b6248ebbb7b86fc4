"""Scans of the lab through the playbook, with daemons that are kept from one scan to the next."""

from lab.topology import FABRIC_HOSTS

LONGEST_SCAN_S = 1200


class LabScans:
    def __init__(self, lab, user, hosts):
        self.user = user
        self.inventory = lab.write_inventory(user.folder / "inventory.yml", hosts)
        self.variables = {"rdmalab_benchmark": "lab/scan.yml", "rdmalab_keep": True}
        if hosts == FABRIC_HOSTS:
            self.variables["rdmalab_topology"] = str(user.folder / "topology")
            discover = user.play("playbooks/discover.yml", "-i", self.inventory, **self.variables)
            discover.process.wait(LONGEST_SCAN_S)  # A busy guest needs more than a playbook's usual time.
            discover.passes()

    def start(self, settings="duration=1s"):
        return self.user.run("-i", self.inventory, **self.variables, rdmalab_set=settings)

    def errors_of(self, play):
        status = play.process.wait(LONGEST_SCAN_S)
        errors = [one for one in self.user.results()["findings"] if one["severity"] == "error"]
        assert bool(status) == bool(errors), play.output
        return errors

    def errors(self, settings="duration=1s"):
        return self.errors_of(self.start(settings))


def cable_ends(finding):
    return [
        tuple((end["switch"], end["port"]) for end in (one["from"], one["to"])) for one in finding["links"]
    ]
