"""Sites where the control node cannot compile the whole engine."""

import sys


def test_with_no_internet_and_a_compiler_only_on_the_last_host(user, wheels):
    user.environment.update(RDMALAB_CACHE_DIR=str(user.folder / "cold"), CC="none", PIP_NO_INDEX="1")
    hosts = {"bare": {}, "builder": {"rdmalab_environment": {"CC": "cc"}}}
    site = ("-i", user.inventory(hosts, rdmalab_python=sys.executable), "--forks", "1")

    user.run(*site, rdmalab_wheels=wheels).passes().says("waited for another host")
    assert user.results()["experiments"][0]["traffic"][0]["ops"] == 100


def test_with_no_verbs_header_anywhere_tcp_still_works(user, wheels):
    compiler = user.write(
        "cc",
        '#!/bin/sh\ncase "$*" in *RL_VERBS*) set -- -nostdinc -include infiniband/verbs.h "$@";; esac\nexec cc "$@"',
    )
    compiler.chmod(0o700)
    user.environment.update(RDMALAB_CACHE_DIR=str(user.folder / "cold"), CC=str(compiler))

    play = user.run("--limit", "rack_a", rdmalab_wheels=wheels).passes()
    play.says("Only tcp will work").says("libibverbs-dev")
