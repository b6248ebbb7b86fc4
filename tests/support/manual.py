"""Follow the manual as its reader does: save the files that a page shows, and type its commands unchanged."""

import re

from support.playbooks import ROOT

_BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.MULTILINE | re.DOTALL)


def _blocks(page, *languages):
    return [body for language, body in _BLOCK.findall((ROOT / page).read_text()) if language in languages]


def commands(page, language="console"):
    """Commands for a cluster are in `console` blocks, and those for a clone are in `sh` blocks."""
    return [line.strip().removeprefix("$ ") for body in _blocks(page, language) for line in body.splitlines()]


def open_page(user, page):
    """Save each file whose first line gives its name, and return the page's commands for a cluster."""
    for body in _blocks(page, "yaml"):
        if named := re.match(r"# (\w+\.yml)\n", body):
            user.write(named[1], body)
    return commands(page)


def install(user, clone):
    """Afterwards the user works in a folder of their own, with the installed collection."""
    user.cwd = clone
    user.type(commands("docs/first-cluster.md", "sh")[0]).passes()
    user.cwd = user.folder
    return user
