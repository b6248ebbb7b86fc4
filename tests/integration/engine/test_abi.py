"""An engine whose engine.h differs from the binding is refused when it loads, with the difference named."""

import re
import shutil
import subprocess

import pytest
from _rdmalab.engine import binding
from _rdmalab.engine.build import SOURCE_DIR
from _rdmalab.errors import RdmalabError
from support.engine import engine_path

HEADER = (SOURCE_DIR / "engine.h").read_text()


@pytest.fixture
def load(monkeypatch):
    def load_uncached(path):
        monkeypatch.setenv("RDMALAB_ENGINE", str(path))
        return binding.library.__wrapped__()

    return load_uncached


def compile_alone(source):
    output = source.with_suffix(".so")
    subprocess.run(["gcc", "-shared", "-fPIC", "-o", output, source], check=True)
    return output


def layout_of(header, folder):
    """A library of layout.c alone, which is enough because the layout is checked first."""
    (folder / "engine.h").write_text(header)
    shutil.copy(SOURCE_DIR / "layout.c", folder)
    return compile_alone(folder / "layout.c")


def test_the_real_engine_loads(load):
    assert load(engine_path()).rl_has_verbs()


@pytest.mark.parametrize(
    ("before", "after", "difference"),
    [
        (
            "min_bytes, max_bytes",
            "max_bytes, min_bytes",
            "the offset of rl_op.min_bytes is 16 in the engine but 8 in Python; "
            "the offset of rl_op.max_bytes is 8 in the engine but 16 in Python",
        ),
        (
            "RL_UC, RL_UD",
            "RL_UD, RL_UC",
            "the value of RL_UC is 2 in the engine but 1 in Python; "
            "the value of RL_UD is 1 in the engine but 2 in Python",
        ),
        ("RL_RNR, RL_REMOTE_ACCESS", "RL_REMOTE_ACCESS, RL_RNR", "RL_RNR is 2 in the engine but 1"),
        ("ops, bytes;", "bytes, ops;", "the offset of rl_amount.ops is 8 in the engine but 0"),
        ("status, vendor_error", "vendor_error, status", "offset of rl_event.status is 32 in the engine"),
        ("uint64_t socket", "uint32_t socket", "size of rl_queue_pair.socket is 4 in the engine but 8"),
        ("double gap_ns", "uint64_t gap_ns", "floating-point flag of rl_config.gap_ns is 0 in the engine"),
        ("double weight", "double weight, extra", "the size of rl_op is 40 in the engine but 32"),
    ],
)
def test_a_changed_header_is_refused(load, tmp_path, before, after, difference):
    assert HEADER.count(before) == 1
    with pytest.raises(RdmalabError, match=re.escape(difference)):
        load(layout_of(HEADER.replace(before, after), tmp_path))


def test_a_long_list_of_differences_is_cut_short(load, tmp_path):
    shifted = HEADER.replace("uint64_t role,", "uint64_t extra, role,")
    with pytest.raises(RdmalabError, match=r"offset of rl_config\.role is 8 .*; and \d+ more$"):
        load(layout_of(shifted, tmp_path))


def test_a_constant_that_only_one_side_has_is_named(load, monkeypatch):
    monkeypatch.setitem(binding._CONSTANTS, "RL_RING", 4)
    monkeypatch.delitem(binding._CONSTANTS, "RL_STEP_ADD")
    with pytest.raises(RdmalabError) as refusal:
        load(engine_path())
    assert "RL_RING is not defined in the engine but 4 in Python" in str(refusal.value)
    assert "RL_STEP_ADD is 3 in the engine but not defined in Python" in str(refusal.value)


def test_an_engine_that_cannot_describe_itself_is_refused(load, tmp_path):
    (tmp_path / "old.c").write_text("int rl_has_verbs(void) { return 1; }")
    with pytest.raises(RdmalabError, match=r"old\.so was built from other sources .* no function rl_layout"):
        load(compile_alone(tmp_path / "old.c"))


def test_every_constant_and_structure_of_the_header_is_checked():
    assert set(re.findall(r"\bRL_\w+", HEADER)) - {"RL_API"} == set(binding._CONSTANTS)
    assert set(re.findall(r"struct (\w+) \{", HEADER)) - {"rl_layout_entry"} == set(binding._STRUCTURES)
