"""A control node that reaches no index, or reaches it only by a proxy."""

import os
import re
import select
import shlex
import socket
import sys

from sites.machine import unplug
from sites.pythons import pip
from support.workloads import passed


def test_with_no_network_the_error_gives_the_command_whose_wheels_are_enough(user, monkeypatch):
    unplug(user)
    # This machine's pip may be set up with folders of wheels, which need no network.
    user.environment = {
        name: value for name, value in user.environment.items() if not name.startswith("PIP_")
    }
    user.environment.update(PIP_CONFIG_FILE=os.devnull, RDMALAB_CACHE_DIR=str(user.folder / "cold"))
    inventory = ("-i", user.inventory({"a": {}, "b": {}}, rdmalab_python=sys.executable))

    refused = user.run(*inventory).fails().says("rdmalab_wheels=wheels")
    monkeypatch.chdir(user.folder)
    pip(*shlex.split(re.search(r"`pip (download .*?)`", refused.words)[1]))

    user.run(*inventory, rdmalab_wheels=str(user.folder / "wheels")).passes()
    assert passed(user.results())["traffic"][0]["ops"] == 100
    user.leaves_nothing()


def test_nothing_goes_to_a_proxy(user, wheels):
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        url = f"http://127.0.0.1:{proxy.getsockname()[1]}"
        for scheme, value in {
            "http": url,
            "https": url,
            "grpc": url,
            "all": url,
            "no": "",
            "no_grpc": "",
        }.items():
            user.environment.update({f"{scheme}_proxy": value, f"{scheme}_proxy".upper(): value})
        user.run("-i", user.inventory({"a": {}, "b": {}}), rdmalab_wheels=wheels).passes()

        callers, _, _ = select.select([proxy], [], [], 0)
        assert not callers
