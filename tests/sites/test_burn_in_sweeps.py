"""A burn-in reads InfiniBand's switches while it runs, by real SSH, sudo and infiniband-diags."""

import contextlib
import functools
import re

from support import ibsim
from support.playbooks import wait_until
from support.sshd import sshd


def only_by_sudo(user):
    user.environment["ANSIBLE_BECOME_ALLOW_SAME_USER"] = "true"  # Or Ansible would spare root the sudo.
    for tool in user.folder.glob("gpu*/ibqueryerrors"):
        tool.write_text(tool.read_text().replace("\n", '\n[ -n "$SUDO_USER" ] || exit 1\n', 1))


@contextlib.contextmanager
def night_with_errors(user, tmp_path):
    """800 errors have been read, and then cleared. With the play comes a way to run the same again."""
    net = ibsim.two_tiers(4, rails=(0,), hosts_per_leaf=2, spines=2)
    with ibsim.subnet(tmp_path / "sim", net) as subnet, sshd(user, "127.0.0.1") as login:
        site, folder = (
            ibsim.inventory(user, [subnet], **login, rdmalab_become=True),
            str(user.folder / "topology"),
        )
        only_by_sudo(user)
        user.play("playbooks/discover.yml", *site, rdmalab_topology=folder).passes()
        settings = "warmup=0s,rate=20/s,size=1KiB,duration=120s"
        run = functools.partial(
            user.run, *site, rdmalab_topology=folder, rdmalab_benchmark="burn_in", rdmalab_set=settings
        )
        play, readings = run(), user.results_dir / "latest/link_readings"
        play.says("b/s")
        wait_until(lambda: any(readings.glob("before/*")), "the first reading")
        subnet.tell('PerformanceSet "spine1"[2] PortCounters.SymbolErrorCounter=800')
        wait_until(lambda: any(readings.glob("during/[0-9]*")), "the switches are read")
        subnet.tell('PerformanceSet "spine1"[2] PortCounters.SymbolErrorCounter=0')
        yield play, run


def test_the_errors_of_a_night_that_hangs_up_are_in_its_results_and_in_those_of_its_resumption(
    user, tmp_path
):
    def damage():
        return [one["message"] for one in user.results()["findings"] if one["symptom"] == "damaged"]

    with night_with_errors(user, tmp_path) as (play, run):
        play.process.kill()  # As a hang-up does, but `nohup make sites` cannot shield it.
        play.process.wait(60)
        wait_until((user.results_dir / "latest/report.html").exists, "the results so far")
        user.leaves_nothing()
        [message] = damage()
        assert "spine1 port 2 counted 800 symbol errors" in message
        run(rdmalab_resume=str(user.results_dir / "latest")).passes()
    [message] = damage()
    assert "spine1 port 2 counted 800 symbol errors before the run was resumed" in message


def test_errors_are_kept_with_their_time_although_someone_clears_the_counter(user, tmp_path):
    with night_with_errors(user, tmp_path) as (play, _):
        play.passes()  # Its traffic is on tcp, so it needs none of these cables.
    play.says("spine1 port 2 counted 800 symbol errors").says("Counters fell during the run at spine1 port 2")
    assert "could not be read" not in play.words
    [damaged] = (one for one in user.results()["findings"] if one["symptom"] == "damaged")
    said = " ".join([damaged["message"], *damaged["evidence"]])
    assert re.search(r"between 0 s and [\d. mins]+ into the run", said), said
    user.leaves_nothing()
