import threading

import pytest

from plugins.module_utils._errors import DeploymentError
from plugins.module_utils._store import Store, mark_in_use


def test_callers_at_the_same_time_fill_a_folder_once(tmp_path):
    fills, seen, together = [], [], threading.Barrier(8)

    def fill(folder):
        fills.append(folder)
        for number in range(50):
            (folder / f"file-{number}").touch()

    def make():
        together.wait()
        seen.append(len(list(Store(tmp_path).make("part", fill).glob("file-*"))))

    threads = [threading.Thread(target=make) for _ in range(8)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert (len(fills), seen) == (1, [50] * 8)


def test_a_full_disk_leaves_nothing_and_names_the_way_out(tmp_path):
    def fill(folder):
        (folder / "half").touch()
        raise OSError(28, "No space left on device")

    with pytest.raises(DeploymentError, match=r"No space left.*RDMALAB_CACHE_DIR"):
        Store(tmp_path).make("part", fill)
    assert not list(tmp_path.rglob("half"))
    assert not Store(tmp_path).has("part")


def test_a_folder_in_use_is_not_offered_for_removal(tmp_path):
    store = Store(tmp_path)
    store.make("idle", lambda folder: None)
    with mark_in_use(store.make("busy", lambda folder: None)):
        store.remove(store.unused())
    assert (store.has("idle"), store.unused()) == (False, ["busy"])
