import pytest
from support.benchmarks import HOSTS, load, refusal


def timed(command, **changes):
    return [one.traffic[0] for one in load(command, **changes).experiments if one.name != "data_check"]


@pytest.mark.parametrize(
    ("command", "hosts", "pattern", "blocks"),
    [
        ("all_reduce_perf", 8, "allreduce", [4 << 20]),
        (
            "./build/all_reduce_perf -b 8 -e 128M -f 2 -g 1",
            4,
            "allreduce",
            [2**power for power in range(1, 26)],
        ),
        ("all_reduce_perf_mpi -b 1K -e 1K", 3, "allreduce", [342]),
        ("all_reduce_perf -b 2M -e 5M", 2, "allreduce", [1 << 20, 3 << 19, 2 << 20, 5 << 19]),
        ("all_gather_perf -b 8 -e 256 -f 2", 4, "allgather", [16, 32, 64]),
        ("reduce_scatter_perf --minbytes=1k --maxbytes 1KB", 3, "reduce_scatter", [336]),
        ("alltoall_perf -b1M -e20M -f4", 8, "alltoall", [128 << 10, 512 << 10, 2 << 20]),
        ("broadcast_perf -b 10 -e 30 -i 10", 8, "broadcast", [8, 20, 28]),
        ("broadcast_perf -b 10 -e 30 -i 10 -d int8", 8, "broadcast", [10, 20, 30]),
        ("broadcast_perf -b 8 -b 0.75G -e 0.75g", 2, "broadcast", [3 << 28]),
    ],
)
def test_sizes_are_whole_buffers(command, hosts, pattern, blocks):
    entries = timed(command, hosts=HOSTS[:hosts])
    assert [(entry.pattern, entry.ops[0].max_bytes) for entry in entries] == [
        (pattern, one) for one in blocks
    ]


def test_the_data_is_checked_apart_from_the_timed_iterations():
    def runs(flags):
        entries = [one.traffic[0] for one in load(f"all_reduce_perf {flags}").experiments]
        return [(entry.count, entry.validate, entry.warmup_s) for entry in entries]

    assert runs("") == [(20, False, 0.1), (1, True, 0)]
    assert runs("-n 5 -c 3 -w 0") == [(5, False, 0), (3, True, 0)]
    assert runs("-c 0 -N 2 -o max -z 1 -a 3 -J out.json") == [(20, False, 0.1)] * 2


def test_the_root_is_a_rank():
    (entry,) = timed("broadcast_perf -r 2 -T 60")
    assert (entry.from_, entry.op_timeout_s) == (("node03",), 60)


@pytest.mark.parametrize(
    "prefix",
    [
        "mpirun -np 8 -H a:1,b:1 --mca btl ^openib -x PATH -x NCCL_IB_TC=106 -x NCCL_IB_GID_INDEX=3 -x NCCL_ALGO=Tree",
        "srun --ntasks=8 --export=ALL,NCCL_IB_TC=106,NCCL_ALGO=Ring,Tree,NCCL_IB_GID_INDEX=3",
        "NCCL_IB_TC=106 NCCL_IB_GID_INDEX=3 NCCL_ALGO=Tree NCCL_DEBUG=INFO",
    ],
)
def test_nccl_variables_are_used_or_named(prefix):
    benchmark = load(f"{prefix} all_reduce_perf")
    assert {(one.traffic[0].traffic_class, one.traffic[0].gid_index) for one in benchmark.experiments} == {
        (106, 3)
    }
    assert [one for one in benchmark.warnings if "variable" in one] == [
        "rdmalab_benchmark: The variable NCCL_ALGO is not used."
    ]


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("mpirun -np 12 -N 4 all_reduce_perf", "mpirun -np 12: cannot be honoured"),
        ("srun -n4 all_reduce_perf", "srun -n4: cannot be honoured"),
        ("mpirun -x NCCL_IB_TC all_reduce_perf", "write NCCL_IB_TC=VALUE"),
        ("NCCL_TESTS_MIN_BW=100 all_reduce_perf", "NCCL_TESTS_MIN_BW=100: cannot be honoured"),
        ("NCCL_IB_SL=99 all_reduce_perf", "NCCL_IB_SL=99: 99 is out of range"),
        ("all_reduce_perf -G 10", "-G 10: cannot be honoured"),
        ("all_reduce_perf -m 4", "-m 4: cannot be honoured"),
        ("all_reduce_perf -d all", "-d all: is not supported"),
        ("all_reduce_perf -N 0", "-N 0: must be at least 1"),
        ("all_reduce_perf -e 1M", "-b is 32MiB, and -e is only 1MiB"),
        ("all_reduce_perf -b 8B", "-b 8B: needs a size"),
        ("all_reduce_perf -b 0 -f 2", "never rise"),
        ("all_reduce_perf -b 8 -i 8", "more than 10,000 sizes"),
        ("all_reduce_perf 8", "'8' is not a flag"),
        ("all_gather_perf -b 8 -e 64 -f 2", "holds nothing"),
        ("broadcast_perf -r 8", "the ranks are 0 to 7"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(command, said):
    assert said in refusal(command)
