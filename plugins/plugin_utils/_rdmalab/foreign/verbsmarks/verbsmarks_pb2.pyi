from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Op(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    RDMA_OP_UNKNOWN: _ClassVar[Op]
    RDMA_OP_SEND_RECEIVE: _ClassVar[Op]
    RDMA_OP_READ: _ClassVar[Op]
    RDMA_OP_WRITE: _ClassVar[Op]
    RDMA_OP_SEND_WITH_IMMEDIATE_RECEIVE: _ClassVar[Op]
    RDMA_OP_WRITE_IMMEDIATE: _ClassVar[Op]

class Connection(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    CONNECTION_TYPE_UNKNOWN: _ClassVar[Connection]
    CONNECTION_TYPE_RC: _ClassVar[Connection]
    CONNECTION_TYPE_UD: _ClassVar[Connection]

class Arrivals(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    ARRIVAL_TIME_DISTRIBUTION_UNKNOWN: _ClassVar[Arrivals]
    ARRIVAL_TIME_DISTRIBUTION_UNIFORM: _ClassVar[Arrivals]
    ARRIVAL_TIME_DISTRIBUTION_POISSON: _ClassVar[Arrivals]
    ARRIVAL_TIME_DISTRIBUTION_FIXED: _ClassVar[Arrivals]

class SizeSource(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    MESSAGE_SIZE_DISTRIBUTION_UNKNOWN: _ClassVar[SizeSource]
    MESSAGE_SIZE_DISTRIBUTION_FIXED: _ClassVar[SizeSource]
    MESSAGE_SIZE_DISTRIBUTION_BY_OPS: _ClassVar[SizeSource]

class CompletionQueues(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    COMPLETION_QUEUE_POLICY_UNSPECIFIED: _ClassVar[CompletionQueues]
    COMPLETION_QUEUE_POLICY_SHARED_CQ: _ClassVar[CompletionQueues]
    COMPLETION_QUEUE_POLICY_PRIVATE_CQ: _ClassVar[CompletionQueues]

class ThreadAffinity(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    THREAD_AFFINITY_TYPE_NONE: _ClassVar[ThreadAffinity]
    THREAD_AFFINITY_PER_TRAFFIC_PATTERN: _ClassVar[ThreadAffinity]
    THREAD_AFFINITY_PER_TRAFFIC_PATTERN_STRICT: _ClassVar[ThreadAffinity]
    THREAD_AFFINITY_TRAFFIC_PATTERN_SEPARATE: _ClassVar[ThreadAffinity]
    THREAD_AFFINITY_TRAFFIC_PATTERN_SEPARATE_STRICT: _ClassVar[ThreadAffinity]
    THREAD_AFFINITY_PER_FOLLOWER_AND_TRAFFIC_PATTERN: _ClassVar[ThreadAffinity]
    THREAD_AFFINITY_EXPLICIT: _ClassVar[ThreadAffinity]

class ProtectionDomains(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    PD_ALLOCATION_POLICY_UNKNOWN: _ClassVar[ProtectionDomains]
    PD_PER_QP: _ClassVar[ProtectionDomains]
    PD_PER_TRAFFIC_PATTERN: _ClassVar[ProtectionDomains]
    PD_PER_FOLLOWER: _ClassVar[ProtectionDomains]

class Regions(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    QP_MR_MAPPING_UNKNOWN: _ClassVar[Regions]
    QP_HAS_DEDICATED_MRS: _ClassVar[Regions]
    QP_USES_MRS_IN_PD: _ClassVar[Regions]
RDMA_OP_UNKNOWN: Op
RDMA_OP_SEND_RECEIVE: Op
RDMA_OP_READ: Op
RDMA_OP_WRITE: Op
RDMA_OP_SEND_WITH_IMMEDIATE_RECEIVE: Op
RDMA_OP_WRITE_IMMEDIATE: Op
CONNECTION_TYPE_UNKNOWN: Connection
CONNECTION_TYPE_RC: Connection
CONNECTION_TYPE_UD: Connection
ARRIVAL_TIME_DISTRIBUTION_UNKNOWN: Arrivals
ARRIVAL_TIME_DISTRIBUTION_UNIFORM: Arrivals
ARRIVAL_TIME_DISTRIBUTION_POISSON: Arrivals
ARRIVAL_TIME_DISTRIBUTION_FIXED: Arrivals
MESSAGE_SIZE_DISTRIBUTION_UNKNOWN: SizeSource
MESSAGE_SIZE_DISTRIBUTION_FIXED: SizeSource
MESSAGE_SIZE_DISTRIBUTION_BY_OPS: SizeSource
COMPLETION_QUEUE_POLICY_UNSPECIFIED: CompletionQueues
COMPLETION_QUEUE_POLICY_SHARED_CQ: CompletionQueues
COMPLETION_QUEUE_POLICY_PRIVATE_CQ: CompletionQueues
THREAD_AFFINITY_TYPE_NONE: ThreadAffinity
THREAD_AFFINITY_PER_TRAFFIC_PATTERN: ThreadAffinity
THREAD_AFFINITY_PER_TRAFFIC_PATTERN_STRICT: ThreadAffinity
THREAD_AFFINITY_TRAFFIC_PATTERN_SEPARATE: ThreadAffinity
THREAD_AFFINITY_TRAFFIC_PATTERN_SEPARATE_STRICT: ThreadAffinity
THREAD_AFFINITY_PER_FOLLOWER_AND_TRAFFIC_PATTERN: ThreadAffinity
THREAD_AFFINITY_EXPLICIT: ThreadAffinity
PD_ALLOCATION_POLICY_UNKNOWN: ProtectionDomains
PD_PER_QP: ProtectionDomains
PD_PER_TRAFFIC_PATTERN: ProtectionDomains
PD_PER_FOLLOWER: ProtectionDomains
QP_MR_MAPPING_UNKNOWN: Regions
QP_HAS_DEDICATED_MRS: Regions
QP_USES_MRS_IN_PD: Regions

class LeaderConfig(_message.Message):
    __slots__ = ("group_size", "quorum_time_out_sec", "description", "follower_alias_to_id", "traffic_patterns", "thread_affinity_type", "thread_affinity_param", "explicit_thread_affinity_param", "memory_resource_policy")
    class FollowerAliasToIdEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    GROUP_SIZE_FIELD_NUMBER: _ClassVar[int]
    QUORUM_TIME_OUT_SEC_FIELD_NUMBER: _ClassVar[int]
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    FOLLOWER_ALIAS_TO_ID_FIELD_NUMBER: _ClassVar[int]
    TRAFFIC_PATTERNS_FIELD_NUMBER: _ClassVar[int]
    THREAD_AFFINITY_TYPE_FIELD_NUMBER: _ClassVar[int]
    THREAD_AFFINITY_PARAM_FIELD_NUMBER: _ClassVar[int]
    EXPLICIT_THREAD_AFFINITY_PARAM_FIELD_NUMBER: _ClassVar[int]
    MEMORY_RESOURCE_POLICY_FIELD_NUMBER: _ClassVar[int]
    group_size: int
    quorum_time_out_sec: int
    description: str
    follower_alias_to_id: _containers.ScalarMap[str, int]
    traffic_patterns: _containers.RepeatedCompositeFieldContainer[TrafficPattern]
    thread_affinity_type: ThreadAffinity
    thread_affinity_param: CoreRanges
    explicit_thread_affinity_param: ExplicitCores
    memory_resource_policy: MemoryPolicy
    def __init__(self, group_size: _Optional[int] = ..., quorum_time_out_sec: _Optional[int] = ..., description: _Optional[str] = ..., follower_alias_to_id: _Optional[_Mapping[str, int]] = ..., traffic_patterns: _Optional[_Iterable[_Union[TrafficPattern, _Mapping]]] = ..., thread_affinity_type: _Optional[_Union[ThreadAffinity, str]] = ..., thread_affinity_param: _Optional[_Union[CoreRanges, _Mapping]] = ..., explicit_thread_affinity_param: _Optional[_Union[ExplicitCores, _Mapping]] = ..., memory_resource_policy: _Optional[_Union[MemoryPolicy, _Mapping]] = ...) -> None: ...

class ExperimentConfig(_message.Message):
    __slots__ = ("traffic_pattern_template_file_path", "experiment_iterations", "verbsmarks_sweep_parameters", "experiment_label", "experiment_description", "hosts", "remote_base_dir", "local_base_dir", "experiment_execution_log")
    class Host(_message.Message):
        __slots__ = ("name", "ip", "follower_count")
        NAME_FIELD_NUMBER: _ClassVar[int]
        IP_FIELD_NUMBER: _ClassVar[int]
        FOLLOWER_COUNT_FIELD_NUMBER: _ClassVar[int]
        name: str
        ip: str
        follower_count: int
        def __init__(self, name: _Optional[str] = ..., ip: _Optional[str] = ..., follower_count: _Optional[int] = ...) -> None: ...
    TRAFFIC_PATTERN_TEMPLATE_FILE_PATH_FIELD_NUMBER: _ClassVar[int]
    EXPERIMENT_ITERATIONS_FIELD_NUMBER: _ClassVar[int]
    VERBSMARKS_SWEEP_PARAMETERS_FIELD_NUMBER: _ClassVar[int]
    EXPERIMENT_LABEL_FIELD_NUMBER: _ClassVar[int]
    EXPERIMENT_DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    HOSTS_FIELD_NUMBER: _ClassVar[int]
    REMOTE_BASE_DIR_FIELD_NUMBER: _ClassVar[int]
    LOCAL_BASE_DIR_FIELD_NUMBER: _ClassVar[int]
    EXPERIMENT_EXECUTION_LOG_FIELD_NUMBER: _ClassVar[int]
    traffic_pattern_template_file_path: str
    experiment_iterations: int
    verbsmarks_sweep_parameters: Sweep
    experiment_label: str
    experiment_description: str
    hosts: _containers.RepeatedCompositeFieldContainer[ExperimentConfig.Host]
    remote_base_dir: str
    local_base_dir: str
    experiment_execution_log: str
    def __init__(self, traffic_pattern_template_file_path: _Optional[str] = ..., experiment_iterations: _Optional[int] = ..., verbsmarks_sweep_parameters: _Optional[_Union[Sweep, _Mapping]] = ..., experiment_label: _Optional[str] = ..., experiment_description: _Optional[str] = ..., hosts: _Optional[_Iterable[_Union[ExperimentConfig.Host, _Mapping]]] = ..., remote_base_dir: _Optional[str] = ..., local_base_dir: _Optional[str] = ..., experiment_execution_log: _Optional[str] = ...) -> None: ...

class Sweep(_message.Message):
    __slots__ = ("number_of_threads", "number_of_qps", "number_of_repeats", "message_sizes", "op_ratio_configs", "offered_loads", "max_outstanding_ops", "arrival_time_distribution_type", "inline_threshold", "batch_size", "experiment_time_seconds", "iterations", "traffic_class")
    class Mix(_message.Message):
        __slots__ = ("op_ratio",)
        OP_RATIO_FIELD_NUMBER: _ClassVar[int]
        op_ratio: _containers.RepeatedCompositeFieldContainer[OpRatio]
        def __init__(self, op_ratio: _Optional[_Iterable[_Union[OpRatio, _Mapping]]] = ...) -> None: ...
    NUMBER_OF_THREADS_FIELD_NUMBER: _ClassVar[int]
    NUMBER_OF_QPS_FIELD_NUMBER: _ClassVar[int]
    NUMBER_OF_REPEATS_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_SIZES_FIELD_NUMBER: _ClassVar[int]
    OP_RATIO_CONFIGS_FIELD_NUMBER: _ClassVar[int]
    OFFERED_LOADS_FIELD_NUMBER: _ClassVar[int]
    MAX_OUTSTANDING_OPS_FIELD_NUMBER: _ClassVar[int]
    ARRIVAL_TIME_DISTRIBUTION_TYPE_FIELD_NUMBER: _ClassVar[int]
    INLINE_THRESHOLD_FIELD_NUMBER: _ClassVar[int]
    BATCH_SIZE_FIELD_NUMBER: _ClassVar[int]
    EXPERIMENT_TIME_SECONDS_FIELD_NUMBER: _ClassVar[int]
    ITERATIONS_FIELD_NUMBER: _ClassVar[int]
    TRAFFIC_CLASS_FIELD_NUMBER: _ClassVar[int]
    number_of_threads: _containers.RepeatedScalarFieldContainer[int]
    number_of_qps: _containers.RepeatedScalarFieldContainer[int]
    number_of_repeats: _containers.RepeatedScalarFieldContainer[int]
    message_sizes: _containers.RepeatedScalarFieldContainer[int]
    op_ratio_configs: _containers.RepeatedCompositeFieldContainer[Sweep.Mix]
    offered_loads: _containers.RepeatedScalarFieldContainer[float]
    max_outstanding_ops: _containers.RepeatedScalarFieldContainer[int]
    arrival_time_distribution_type: _containers.RepeatedScalarFieldContainer[Arrivals]
    inline_threshold: _containers.RepeatedScalarFieldContainer[int]
    batch_size: _containers.RepeatedScalarFieldContainer[int]
    experiment_time_seconds: _containers.RepeatedScalarFieldContainer[int]
    iterations: _containers.RepeatedScalarFieldContainer[int]
    traffic_class: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, number_of_threads: _Optional[_Iterable[int]] = ..., number_of_qps: _Optional[_Iterable[int]] = ..., number_of_repeats: _Optional[_Iterable[int]] = ..., message_sizes: _Optional[_Iterable[int]] = ..., op_ratio_configs: _Optional[_Iterable[_Union[Sweep.Mix, _Mapping]]] = ..., offered_loads: _Optional[_Iterable[float]] = ..., max_outstanding_ops: _Optional[_Iterable[int]] = ..., arrival_time_distribution_type: _Optional[_Iterable[_Union[Arrivals, str]]] = ..., inline_threshold: _Optional[_Iterable[int]] = ..., batch_size: _Optional[_Iterable[int]] = ..., experiment_time_seconds: _Optional[_Iterable[int]] = ..., iterations: _Optional[_Iterable[int]] = ..., traffic_class: _Optional[_Iterable[int]] = ...) -> None: ...

class TrafficPattern(_message.Message):
    __slots__ = ("global_traffic_id", "participants", "connection_type", "traffic_characteristics", "override_queue_depth", "populate_op_buffers", "validate_op_buffers", "completion_queue_policy", "metrics_collection", "open_loop_parameters", "closed_loop_max_outstanding", "explicit_traffic", "uniform_random_traffic", "incast_traffic", "pingpong_traffic", "bandwidth_traffic")
    class OpenLoop(_message.Message):
        __slots__ = ("offered_load_gbps", "arrival_time_distribution_type")
        OFFERED_LOAD_GBPS_FIELD_NUMBER: _ClassVar[int]
        ARRIVAL_TIME_DISTRIBUTION_TYPE_FIELD_NUMBER: _ClassVar[int]
        offered_load_gbps: float
        arrival_time_distribution_type: Arrivals
        def __init__(self, offered_load_gbps: _Optional[float] = ..., arrival_time_distribution_type: _Optional[_Union[Arrivals, str]] = ...) -> None: ...
    class Metrics(_message.Message):
        __slots__ = ("enable_per_second_stats", "enable_tracing", "tracing_warmup_iterations", "bypass_tdigest_buffering")
        ENABLE_PER_SECOND_STATS_FIELD_NUMBER: _ClassVar[int]
        ENABLE_TRACING_FIELD_NUMBER: _ClassVar[int]
        TRACING_WARMUP_ITERATIONS_FIELD_NUMBER: _ClassVar[int]
        BYPASS_TDIGEST_BUFFERING_FIELD_NUMBER: _ClassVar[int]
        enable_per_second_stats: bool
        enable_tracing: bool
        tracing_warmup_iterations: int
        bypass_tdigest_buffering: bool
        def __init__(self, enable_per_second_stats: _Optional[bool] = ..., enable_tracing: _Optional[bool] = ..., tracing_warmup_iterations: _Optional[int] = ..., bypass_tdigest_buffering: _Optional[bool] = ...) -> None: ...
    GLOBAL_TRAFFIC_ID_FIELD_NUMBER: _ClassVar[int]
    PARTICIPANTS_FIELD_NUMBER: _ClassVar[int]
    CONNECTION_TYPE_FIELD_NUMBER: _ClassVar[int]
    TRAFFIC_CHARACTERISTICS_FIELD_NUMBER: _ClassVar[int]
    OVERRIDE_QUEUE_DEPTH_FIELD_NUMBER: _ClassVar[int]
    POPULATE_OP_BUFFERS_FIELD_NUMBER: _ClassVar[int]
    VALIDATE_OP_BUFFERS_FIELD_NUMBER: _ClassVar[int]
    COMPLETION_QUEUE_POLICY_FIELD_NUMBER: _ClassVar[int]
    METRICS_COLLECTION_FIELD_NUMBER: _ClassVar[int]
    OPEN_LOOP_PARAMETERS_FIELD_NUMBER: _ClassVar[int]
    CLOSED_LOOP_MAX_OUTSTANDING_FIELD_NUMBER: _ClassVar[int]
    EXPLICIT_TRAFFIC_FIELD_NUMBER: _ClassVar[int]
    UNIFORM_RANDOM_TRAFFIC_FIELD_NUMBER: _ClassVar[int]
    INCAST_TRAFFIC_FIELD_NUMBER: _ClassVar[int]
    PINGPONG_TRAFFIC_FIELD_NUMBER: _ClassVar[int]
    BANDWIDTH_TRAFFIC_FIELD_NUMBER: _ClassVar[int]
    global_traffic_id: int
    participants: Participants
    connection_type: Connection
    traffic_characteristics: Characteristics
    override_queue_depth: int
    populate_op_buffers: bool
    validate_op_buffers: bool
    completion_queue_policy: CompletionQueues
    metrics_collection: TrafficPattern.Metrics
    open_loop_parameters: TrafficPattern.OpenLoop
    closed_loop_max_outstanding: int
    explicit_traffic: Explicit
    uniform_random_traffic: UniformRandom
    incast_traffic: Incast
    pingpong_traffic: PingPong
    bandwidth_traffic: Bandwidth
    def __init__(self, global_traffic_id: _Optional[int] = ..., participants: _Optional[_Union[Participants, _Mapping]] = ..., connection_type: _Optional[_Union[Connection, str]] = ..., traffic_characteristics: _Optional[_Union[Characteristics, _Mapping]] = ..., override_queue_depth: _Optional[int] = ..., populate_op_buffers: _Optional[bool] = ..., validate_op_buffers: _Optional[bool] = ..., completion_queue_policy: _Optional[_Union[CompletionQueues, str]] = ..., metrics_collection: _Optional[_Union[TrafficPattern.Metrics, _Mapping]] = ..., open_loop_parameters: _Optional[_Union[TrafficPattern.OpenLoop, _Mapping]] = ..., closed_loop_max_outstanding: _Optional[int] = ..., explicit_traffic: _Optional[_Union[Explicit, _Mapping]] = ..., uniform_random_traffic: _Optional[_Union[UniformRandom, _Mapping]] = ..., incast_traffic: _Optional[_Union[Incast, _Mapping]] = ..., pingpong_traffic: _Optional[_Union[PingPong, _Mapping]] = ..., bandwidth_traffic: _Optional[_Union[Bandwidth, _Mapping]] = ...) -> None: ...

class Participants(_message.Message):
    __slots__ = ("all", "any_subset", "specific_followers")
    class Followers(_message.Message):
        __slots__ = ("participant",)
        PARTICIPANT_FIELD_NUMBER: _ClassVar[int]
        participant: _containers.RepeatedScalarFieldContainer[int]
        def __init__(self, participant: _Optional[_Iterable[int]] = ...) -> None: ...
    ALL_FIELD_NUMBER: _ClassVar[int]
    ANY_SUBSET_FIELD_NUMBER: _ClassVar[int]
    SPECIFIC_FOLLOWERS_FIELD_NUMBER: _ClassVar[int]
    all: bool
    any_subset: int
    specific_followers: Participants.Followers
    def __init__(self, all: _Optional[bool] = ..., any_subset: _Optional[int] = ..., specific_followers: _Optional[_Union[Participants.Followers, _Mapping]] = ...) -> None: ...

class Explicit(_message.Message):
    __slots__ = ("flows", "bidirectional")
    class Flow(_message.Message):
        __slots__ = ("initiator", "target", "repeat")
        INITIATOR_FIELD_NUMBER: _ClassVar[int]
        TARGET_FIELD_NUMBER: _ClassVar[int]
        REPEAT_FIELD_NUMBER: _ClassVar[int]
        initiator: int
        target: int
        repeat: int
        def __init__(self, initiator: _Optional[int] = ..., target: _Optional[int] = ..., repeat: _Optional[int] = ...) -> None: ...
    FLOWS_FIELD_NUMBER: _ClassVar[int]
    BIDIRECTIONAL_FIELD_NUMBER: _ClassVar[int]
    flows: _containers.RepeatedCompositeFieldContainer[Explicit.Flow]
    bidirectional: bool
    def __init__(self, flows: _Optional[_Iterable[_Union[Explicit.Flow, _Mapping]]] = ..., bidirectional: _Optional[bool] = ...) -> None: ...

class UniformRandom(_message.Message):
    __slots__ = ("initiators", "targets", "qps_per_flow")
    INITIATORS_FIELD_NUMBER: _ClassVar[int]
    TARGETS_FIELD_NUMBER: _ClassVar[int]
    QPS_PER_FLOW_FIELD_NUMBER: _ClassVar[int]
    initiators: Participants
    targets: Participants
    qps_per_flow: int
    def __init__(self, initiators: _Optional[_Union[Participants, _Mapping]] = ..., targets: _Optional[_Union[Participants, _Mapping]] = ..., qps_per_flow: _Optional[int] = ...) -> None: ...

class Incast(_message.Message):
    __slots__ = ("sinks", "sources", "degree", "rest")
    SINKS_FIELD_NUMBER: _ClassVar[int]
    SOURCES_FIELD_NUMBER: _ClassVar[int]
    DEGREE_FIELD_NUMBER: _ClassVar[int]
    REST_FIELD_NUMBER: _ClassVar[int]
    sinks: _containers.RepeatedScalarFieldContainer[int]
    sources: Participants
    degree: int
    rest: Duration
    def __init__(self, sinks: _Optional[_Iterable[int]] = ..., sources: _Optional[_Union[Participants, _Mapping]] = ..., degree: _Optional[int] = ..., rest: _Optional[_Union[Duration, _Mapping]] = ...) -> None: ...

class PingPong(_message.Message):
    __slots__ = ("initiator", "target", "iterations", "use_event", "skip_latency_stats")
    INITIATOR_FIELD_NUMBER: _ClassVar[int]
    TARGET_FIELD_NUMBER: _ClassVar[int]
    ITERATIONS_FIELD_NUMBER: _ClassVar[int]
    USE_EVENT_FIELD_NUMBER: _ClassVar[int]
    SKIP_LATENCY_STATS_FIELD_NUMBER: _ClassVar[int]
    initiator: int
    target: int
    iterations: int
    use_event: bool
    skip_latency_stats: bool
    def __init__(self, initiator: _Optional[int] = ..., target: _Optional[int] = ..., iterations: _Optional[int] = ..., use_event: _Optional[bool] = ..., skip_latency_stats: _Optional[bool] = ...) -> None: ...

class Bandwidth(_message.Message):
    __slots__ = ("initiator", "target", "iterations", "bidirectional")
    INITIATOR_FIELD_NUMBER: _ClassVar[int]
    TARGET_FIELD_NUMBER: _ClassVar[int]
    ITERATIONS_FIELD_NUMBER: _ClassVar[int]
    BIDIRECTIONAL_FIELD_NUMBER: _ClassVar[int]
    initiator: int
    target: int
    iterations: int
    bidirectional: bool
    def __init__(self, initiator: _Optional[int] = ..., target: _Optional[int] = ..., iterations: _Optional[int] = ..., bidirectional: _Optional[bool] = ...) -> None: ...

class Characteristics(_message.Message):
    __slots__ = ("op_ratio", "message_size_distribution_type", "size_distribution_params_in_bytes", "delay_time", "buffer_time", "experiment_time", "batch_size", "signal_only_last_op_in_batch", "inline_threshold", "num_prepost_receive_ops", "max_ops_to_initiate", "required_completions_for_success", "traffic_class", "min_rnr_timer", "timeout")
    class Sizes(_message.Message):
        __slots__ = ("mean", "min", "max")
        MEAN_FIELD_NUMBER: _ClassVar[int]
        MIN_FIELD_NUMBER: _ClassVar[int]
        MAX_FIELD_NUMBER: _ClassVar[int]
        mean: float
        min: float
        max: float
        def __init__(self, mean: _Optional[float] = ..., min: _Optional[float] = ..., max: _Optional[float] = ...) -> None: ...
    OP_RATIO_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_SIZE_DISTRIBUTION_TYPE_FIELD_NUMBER: _ClassVar[int]
    SIZE_DISTRIBUTION_PARAMS_IN_BYTES_FIELD_NUMBER: _ClassVar[int]
    DELAY_TIME_FIELD_NUMBER: _ClassVar[int]
    BUFFER_TIME_FIELD_NUMBER: _ClassVar[int]
    EXPERIMENT_TIME_FIELD_NUMBER: _ClassVar[int]
    BATCH_SIZE_FIELD_NUMBER: _ClassVar[int]
    SIGNAL_ONLY_LAST_OP_IN_BATCH_FIELD_NUMBER: _ClassVar[int]
    INLINE_THRESHOLD_FIELD_NUMBER: _ClassVar[int]
    NUM_PREPOST_RECEIVE_OPS_FIELD_NUMBER: _ClassVar[int]
    MAX_OPS_TO_INITIATE_FIELD_NUMBER: _ClassVar[int]
    REQUIRED_COMPLETIONS_FOR_SUCCESS_FIELD_NUMBER: _ClassVar[int]
    TRAFFIC_CLASS_FIELD_NUMBER: _ClassVar[int]
    MIN_RNR_TIMER_FIELD_NUMBER: _ClassVar[int]
    TIMEOUT_FIELD_NUMBER: _ClassVar[int]
    op_ratio: _containers.RepeatedCompositeFieldContainer[OpRatio]
    message_size_distribution_type: SizeSource
    size_distribution_params_in_bytes: Characteristics.Sizes
    delay_time: Duration
    buffer_time: Duration
    experiment_time: Duration
    batch_size: int
    signal_only_last_op_in_batch: bool
    inline_threshold: int
    num_prepost_receive_ops: int
    max_ops_to_initiate: int
    required_completions_for_success: int
    traffic_class: int
    min_rnr_timer: int
    timeout: int
    def __init__(self, op_ratio: _Optional[_Iterable[_Union[OpRatio, _Mapping]]] = ..., message_size_distribution_type: _Optional[_Union[SizeSource, str]] = ..., size_distribution_params_in_bytes: _Optional[_Union[Characteristics.Sizes, _Mapping]] = ..., delay_time: _Optional[_Union[Duration, _Mapping]] = ..., buffer_time: _Optional[_Union[Duration, _Mapping]] = ..., experiment_time: _Optional[_Union[Duration, _Mapping]] = ..., batch_size: _Optional[int] = ..., signal_only_last_op_in_batch: _Optional[bool] = ..., inline_threshold: _Optional[int] = ..., num_prepost_receive_ops: _Optional[int] = ..., max_ops_to_initiate: _Optional[int] = ..., required_completions_for_success: _Optional[int] = ..., traffic_class: _Optional[int] = ..., min_rnr_timer: _Optional[int] = ..., timeout: _Optional[int] = ...) -> None: ...

class OpRatio(_message.Message):
    __slots__ = ("op_code", "ratio", "op_size", "initiators", "expected_offered_load_ratio")
    OP_CODE_FIELD_NUMBER: _ClassVar[int]
    RATIO_FIELD_NUMBER: _ClassVar[int]
    OP_SIZE_FIELD_NUMBER: _ClassVar[int]
    INITIATORS_FIELD_NUMBER: _ClassVar[int]
    EXPECTED_OFFERED_LOAD_RATIO_FIELD_NUMBER: _ClassVar[int]
    op_code: Op
    ratio: float
    op_size: int
    initiators: _containers.RepeatedScalarFieldContainer[int]
    expected_offered_load_ratio: float
    def __init__(self, op_code: _Optional[_Union[Op, str]] = ..., ratio: _Optional[float] = ..., op_size: _Optional[int] = ..., initiators: _Optional[_Iterable[int]] = ..., expected_offered_load_ratio: _Optional[float] = ...) -> None: ...

class Duration(_message.Message):
    __slots__ = ("seconds", "nanos")
    SECONDS_FIELD_NUMBER: _ClassVar[int]
    NANOS_FIELD_NUMBER: _ClassVar[int]
    seconds: int
    nanos: int
    def __init__(self, seconds: _Optional[int] = ..., nanos: _Optional[int] = ...) -> None: ...

class CoreRanges(_message.Message):
    __slots__ = ("follower_id_to_cpu_min", "follower_id_to_cpu_max")
    class FollowerIdToCpuMinEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: int
        value: int
        def __init__(self, key: _Optional[int] = ..., value: _Optional[int] = ...) -> None: ...
    class FollowerIdToCpuMaxEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: int
        value: int
        def __init__(self, key: _Optional[int] = ..., value: _Optional[int] = ...) -> None: ...
    FOLLOWER_ID_TO_CPU_MIN_FIELD_NUMBER: _ClassVar[int]
    FOLLOWER_ID_TO_CPU_MAX_FIELD_NUMBER: _ClassVar[int]
    follower_id_to_cpu_min: _containers.ScalarMap[int, int]
    follower_id_to_cpu_max: _containers.ScalarMap[int, int]
    def __init__(self, follower_id_to_cpu_min: _Optional[_Mapping[int, int]] = ..., follower_id_to_cpu_max: _Optional[_Mapping[int, int]] = ...) -> None: ...

class ExplicitCores(_message.Message):
    __slots__ = ("explicit_thread_affinity_configs",)
    class Core(_message.Message):
        __slots__ = ("follower_id", "traffic_pattern_id", "cpu_core_id")
        FOLLOWER_ID_FIELD_NUMBER: _ClassVar[int]
        TRAFFIC_PATTERN_ID_FIELD_NUMBER: _ClassVar[int]
        CPU_CORE_ID_FIELD_NUMBER: _ClassVar[int]
        follower_id: int
        traffic_pattern_id: int
        cpu_core_id: int
        def __init__(self, follower_id: _Optional[int] = ..., traffic_pattern_id: _Optional[int] = ..., cpu_core_id: _Optional[int] = ...) -> None: ...
    EXPLICIT_THREAD_AFFINITY_CONFIGS_FIELD_NUMBER: _ClassVar[int]
    explicit_thread_affinity_configs: _containers.RepeatedCompositeFieldContainer[ExplicitCores.Core]
    def __init__(self, explicit_thread_affinity_configs: _Optional[_Iterable[_Union[ExplicitCores.Core, _Mapping]]] = ...) -> None: ...

class MemoryPolicy(_message.Message):
    __slots__ = ("pd_allocation_policy", "qp_mr_mapping", "num_mrs_per_qp", "num_mrs_per_pd")
    PD_ALLOCATION_POLICY_FIELD_NUMBER: _ClassVar[int]
    QP_MR_MAPPING_FIELD_NUMBER: _ClassVar[int]
    NUM_MRS_PER_QP_FIELD_NUMBER: _ClassVar[int]
    NUM_MRS_PER_PD_FIELD_NUMBER: _ClassVar[int]
    pd_allocation_policy: ProtectionDomains
    qp_mr_mapping: Regions
    num_mrs_per_qp: int
    num_mrs_per_pd: int
    def __init__(self, pd_allocation_policy: _Optional[_Union[ProtectionDomains, str]] = ..., qp_mr_mapping: _Optional[_Union[Regions, str]] = ..., num_mrs_per_qp: _Optional[int] = ..., num_mrs_per_pd: _Optional[int] = ...) -> None: ...
