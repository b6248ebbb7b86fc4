"""What we declare for ctypes, against the vendors' own headers.

cuda.h comes from NVIDIA's wheel. ROCm comes from conda-forge, since Debian 12's is too old to export a dma-buf.
"""

import ctypes
import re
import shutil
import subprocess
import sys

import pytest
from _rdmalab.memory import cuda, rocm
from _rdmalab.transport import mlx5dv, rdmacm_calls, regions
from sites.pythons import pip
from support.cluster import ROOT

STRUCTURES = {
    "rdma_conn_param": rdmacm_calls.ConnParam,
    "rdma_cm_event": rdmacm_calls.RawCmEvent,
    "ibv_global_route": rdmacm_calls.GlobalRoute,
    "ibv_ah_attr": rdmacm_calls.AhAttr,
    "ibv_qp_attr": rdmacm_calls.QpAttr,
    "ibv_ece": rdmacm_calls.RawEce,
    "ibv_mr": regions.RawMr,
}
POINTER_CLASS = 5  # Of __builtin_classify_type.


def compile_c(folder, text, include, *flags):
    (folder / "check.c").write_text(text)
    command = ["gcc", "-fsyntax-only", f"-I{include}", *flags, folder / "check.c"]
    compiled = subprocess.run(command, capture_output=True, text=True, check=False)
    assert compiled.returncode == 0, compiled.stderr


def parameter_types(folder, headers, include):
    """Of each function, as the compiler reads its prototype."""
    compile_c(folder, headers, include, "-aux-info", folder / "prototypes")
    found = re.findall(r"extern .*?(\w+) \((.*)\);", (folder / "prototypes").read_text())
    return {
        name: [] if listed in ("void", "/* ??? */") else re.split(r", (?![^()]*\))", listed)
        for name, listed in found
    }


def claims_about(function, ours, theirs):
    assert len(ours) == len(theirs), function
    for own, c_type in zip(ours, theirs):
        value = f"*(__typeof__({c_type}) *)0"
        is_pointer = issubclass(own, (ctypes._Pointer, ctypes._CFuncPtr, ctypes.c_void_p, ctypes.c_char_p))
        yield f"sizeof({value}) == {ctypes.sizeof(own)}"
        yield f"(__builtin_classify_type({value}) == {POINTER_CLASS}) == {int(is_pointer)}"
        if (
            issubclass(own, ctypes._Pointer) and own._type_ is not rdmacm_calls.RawCmEvent
        ):  # We read only its start.
            yield f"sizeof(*{value}) == {ctypes.sizeof(own._type_)}"


def check(folder, headers, include, module, prefix, more=()):
    prototypes = parameter_types(folder, headers, include)
    assert module.DECLARATIONS.keys() - prototypes.keys() == set()
    claims = [f"{name} == {value}" for name, value in vars(module).items() if name.startswith(prefix)]
    for function in module.DECLARATIONS:
        claims += claims_about(function, module.DECLARATIONS[function], prototypes[function])
    compile_c(
        folder,
        headers + "".join(f'_Static_assert({each}, "{each}");\n' for each in (*claims, *more)),
        include,
    )


def test_cuda(tmp_path):
    pip("install", "--quiet", "--no-deps", "--target", tmp_path, "nvidia-cuda-runtime-cu12")
    [header] = tmp_path.rglob("cuda.h")
    check(tmp_path, "#include <cuda.h>\n", header.parent, cuda, "CU_")
    # cuda.h renames a function to its current version. An old name would reach the driver's old function.
    assert [
        name for name in cuda.DECLARATIONS if re.search(rf"#\s*define {name}\s", header.read_text())
    ] == []


@pytest.fixture(scope="module")
def rocm_prefix(tmp_path_factory):
    if not shutil.which("micromamba"):
        pytest.fail("This test needs micromamba on PATH, to fetch ROCm's runtime.", pytrace=False)
    prefix = tmp_path_factory.mktemp("rocm") / "conda"
    options = ["--yes", "--quiet", "--channel=conda-forge", "--prefix", prefix]
    subprocess.run(["micromamba", "create", *options, "rocr-runtime>=6"], check=True)
    return prefix


def test_rocm(tmp_path, rocm_prefix):
    headers = "#include <stdbool.h>\n#include <hsa/hsa.h>\n#include <hsa/hsa_ext_amd.h>\n"
    check(tmp_path, headers, rocm_prefix / "include", rocm, "HSA_")


def test_rdma_core(tmp_path):
    headers = "#include <stddef.h>\n#include <rdma/rdma_cma.h>\n"
    layouts = [
        f"offsetof(struct {name}, {field}) == {getattr(structure, field).offset}"
        for name, structure in STRUCTURES.items()
        for field, _ in structure._fields_
    ]
    layouts += [f"offsetof(struct {name}) == 0" for name in ("rdma_cm_id, verbs", "ibv_context, device")]
    layouts += ["offsetof(struct ibv_device, name) == 24", "offsetof(struct ibv_pd, handle) == 8"]
    check(tmp_path, headers, "/usr/include", rdmacm_calls, ("RDMA_", "IBV_"), layouts)
    check(tmp_path, headers, "/usr/include", regions, "IBV_")


def test_libmlx5(tmp_path):
    """Debian 12's is too old to know Data Direct."""
    prefix = tmp_path / "conda"
    options = ["--yes", "--quiet", "--channel=conda-forge", "--prefix", prefix]
    subprocess.run(["micromamba", "create", *options, "rdma-core>=54"], check=True)
    headers = "#include <stddef.h>\n#include <infiniband/mlx5dv.h>\n"
    check(tmp_path, headers, prefix / "include", mlx5dv, "MLX5DV_", ["offsetof(struct ibv_pd, context) == 0"])


def test_the_real_rocm_runtime_has_our_functions_and_explains_a_gpu_that_is_not_there(rocm_prefix):
    script = """
from _rdmalab.memory import gpu, rocm
assert all(map(rocm.DRIVER.load().has, rocm.DECLARATIONS))
gpu.gpu_buffers("amd", "ffff:ff:1f.7", 64).__enter__()
"""
    paths = {
        "LD_LIBRARY_PATH": str(rocm_prefix / "lib"),
        "PYTHONPATH": str(ROOT / "plugins" / "plugin_utils"),
    }
    done = subprocess.run(
        [sys.executable, "-c", script], env=paths, capture_output=True, text=True, check=False
    )
    assert re.search(
        r"RdmalabError: .*(hsa_init failed with HSA_STATUS_ERROR|does not list it).*rocminfo", done.stderr
    ), done.stderr
