"""The engine's digest changes whenever the engine would."""

import shutil

from _rdmalab.deploy.bundle import PACKAGE_DIR, engine_digest


def test_editing_or_moving_any_source_changes_the_digest(tmp_path):
    engine = shutil.copytree(PACKAGE_DIR / "engine", tmp_path / "engine")
    digests = [engine_digest(tmp_path)]
    assert digests == [engine_digest(PACKAGE_DIR)]
    for path in [engine / "build.py", *engine.rglob("*.[ch]")]:
        path.write_text(path.read_text() + "\n")
        digests.append(engine_digest(tmp_path))
    (engine / "src/tcp").rename(engine / "src/tcp2")
    digests.append(engine_digest(tmp_path))
    assert len(set(digests)) == len(digests)
