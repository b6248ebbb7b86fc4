"""What our inventory plugins share: the options of ansible.builtin.constructed."""

from __future__ import annotations

from ansible.plugins.inventory import BaseInventoryPlugin, Constructable


class ConstructedInventory(BaseInventoryPlugin, Constructable):  # type: ignore[misc]
    def construct(self, host: str) -> None:
        strict = self.get_option("strict")
        variables = self.inventory.get_host(host).get_vars()
        self._set_composite_vars(self.get_option("compose"), variables, host, strict=strict)
        self._add_host_to_composed_groups(self.get_option("groups"), variables, host, strict=strict)
        self._add_host_to_keyed_groups(self.get_option("keyed_groups"), variables, host, strict=strict)
