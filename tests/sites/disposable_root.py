"""A copy of this machine in which packages can be installed, and that vanishes afterwards."""

import contextlib
import os
import shlex
import subprocess
import sys

from sites.machine import need_program, need_root

# Changes go to memory. /run is empty and /sys read-only, so that no package's script reaches the machine.
_MAKE = """
set -e
folder=$1 venv=$2 python=$3; shift 3
mount -t tmpfs none "$folder"
cd "$folder"
mkdir changes work root
mount -t overlay none -o lowerdir=/,upperdir=changes,workdir=work root
mount -t proc none root/proc
mount -t sysfs -o ro none root/sys
mount -t tmpfs none root/run
mount --rbind /dev root/dev
for kept in "$venv" "$python"; do
    [ "$kept" = /usr ] || { mkdir -p "root$kept"; mount --bind -o ro "$kept" "root$kept"; }
done
for shared; do mkdir -p "root$shared"; mount --bind "$shared" "root$shared"; done
printf '#!/bin/sh\\nexit 101\\n' > root/usr/sbin/policy-rc.d
chmod +x root/usr/sbin/policy-rc.d
exec chroot root sh -c 'echo ready; read until_closed'
"""


class DisposableRoot:
    def __init__(self, pid):
        self.enter = [need_program("nsenter"), f"--target={pid}", "--mount", "--root"]

    def run(self, script, *arguments):
        command = [*self.enter, "-W", "/", "sh", "-ec", script, "sh", *map(str, arguments)]
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
        assert done.returncode == 0, f"{shlex.join(command)}\n{done.stdout}{done.stderr}"
        return done.stdout


@contextlib.contextmanager
def disposable_root(folder, *shared):
    """The `shared` folders are the same inside and outside. This Python's are there to be read."""
    need_root("make a disposable root")
    folder.mkdir()
    command = [need_program("unshare"), "--mount", "--propagation=private", "sh", "-c", _MAKE, "sh", folder]
    pythons = [os.path.realpath(prefix) for prefix in (sys.prefix, sys.base_prefix)]
    with subprocess.Popen(
        [*command, *pythons, *shared], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as holder:
        assert holder.stdout.readline() == b"ready\n"
        yield DisposableRoot(holder.pid)
