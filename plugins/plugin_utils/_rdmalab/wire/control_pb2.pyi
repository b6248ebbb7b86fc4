from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Empty(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class JoinRequest(_message.Message):
    __slots__ = ("name", "session", "version", "rack", "fingerprint")
    NAME_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    RACK_FIELD_NUMBER: _ClassVar[int]
    FINGERPRINT_FIELD_NUMBER: _ClassVar[int]
    name: str
    session: str
    version: str
    rack: str
    fingerprint: str
    def __init__(self, name: _Optional[str] = ..., session: _Optional[str] = ..., version: _Optional[str] = ..., rack: _Optional[str] = ..., fingerprint: _Optional[str] = ...) -> None: ...

class JoinReply(_message.Message):
    __slots__ = ("silence_s", "boot_id", "timestamps")
    SILENCE_S_FIELD_NUMBER: _ClassVar[int]
    BOOT_ID_FIELD_NUMBER: _ClassVar[int]
    TIMESTAMPS_FIELD_NUMBER: _ClassVar[int]
    silence_s: float
    boot_id: str
    timestamps: Timestamps
    def __init__(self, silence_s: _Optional[float] = ..., boot_id: _Optional[str] = ..., timestamps: _Optional[_Union[Timestamps, _Mapping]] = ...) -> None: ...

class Attempt(_message.Message):
    __slots__ = ("trial", "number")
    TRIAL_FIELD_NUMBER: _ClassVar[int]
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    trial: int
    number: int
    def __init__(self, trial: _Optional[int] = ..., number: _Optional[int] = ...) -> None: ...

class Fault(_message.Message):
    __slots__ = ("phase", "message", "feature")
    PHASE_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    FEATURE_FIELD_NUMBER: _ClassVar[int]
    phase: str
    message: str
    feature: str
    def __init__(self, phase: _Optional[str] = ..., message: _Optional[str] = ..., feature: _Optional[str] = ...) -> None: ...

class OrderRequest(_message.Message):
    __slots__ = ("session", "after")
    SESSION_FIELD_NUMBER: _ClassVar[int]
    AFTER_FIELD_NUMBER: _ClassVar[int]
    session: str
    after: int
    def __init__(self, session: _Optional[str] = ..., after: _Optional[int] = ...) -> None: ...

class Order(_message.Message):
    __slots__ = ("number", "attempt", "assignment", "inputs")
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    ATTEMPT_FIELD_NUMBER: _ClassVar[int]
    ASSIGNMENT_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    number: int
    attempt: Attempt
    assignment: bytes
    inputs: PlanningInputs
    def __init__(self, number: _Optional[int] = ..., attempt: _Optional[_Union[Attempt, _Mapping]] = ..., assignment: _Optional[bytes] = ..., inputs: _Optional[_Union[PlanningInputs, _Mapping]] = ...) -> None: ...

class PlanningInputs(_message.Message):
    __slots__ = ("trial", "hosts")
    TRIAL_FIELD_NUMBER: _ClassVar[int]
    HOSTS_FIELD_NUMBER: _ClassVar[int]
    trial: bytes
    hosts: _containers.RepeatedScalarFieldContainer[bytes]
    def __init__(self, trial: _Optional[bytes] = ..., hosts: _Optional[_Iterable[bytes]] = ...) -> None: ...

class HostDescription(_message.Message):
    __slots__ = ("session", "order", "host", "fault")
    SESSION_FIELD_NUMBER: _ClassVar[int]
    ORDER_FIELD_NUMBER: _ClassVar[int]
    HOST_FIELD_NUMBER: _ClassVar[int]
    FAULT_FIELD_NUMBER: _ClassVar[int]
    session: str
    order: int
    host: bytes
    fault: Fault
    def __init__(self, session: _Optional[str] = ..., order: _Optional[int] = ..., host: _Optional[bytes] = ..., fault: _Optional[_Union[Fault, _Mapping]] = ...) -> None: ...

class LeaveRequest(_message.Message):
    __slots__ = ("session", "reason", "log_tail")
    SESSION_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    LOG_TAIL_FIELD_NUMBER: _ClassVar[int]
    session: str
    reason: str
    log_tail: str
    def __init__(self, session: _Optional[str] = ..., reason: _Optional[str] = ..., log_tail: _Optional[str] = ...) -> None: ...

class HeartbeatRequest(_message.Message):
    __slots__ = ("session", "attempt", "progress", "aborted", "log_tail", "fault")
    SESSION_FIELD_NUMBER: _ClassVar[int]
    ATTEMPT_FIELD_NUMBER: _ClassVar[int]
    PROGRESS_FIELD_NUMBER: _ClassVar[int]
    ABORTED_FIELD_NUMBER: _ClassVar[int]
    LOG_TAIL_FIELD_NUMBER: _ClassVar[int]
    FAULT_FIELD_NUMBER: _ClassVar[int]
    session: str
    attempt: Attempt
    progress: Progress
    aborted: Attempt
    log_tail: str
    fault: Fault
    def __init__(self, session: _Optional[str] = ..., attempt: _Optional[_Union[Attempt, _Mapping]] = ..., progress: _Optional[_Union[Progress, _Mapping]] = ..., aborted: _Optional[_Union[Attempt, _Mapping]] = ..., log_tail: _Optional[str] = ..., fault: _Optional[_Union[Fault, _Mapping]] = ...) -> None: ...

class HeartbeatReply(_message.Message):
    __slots__ = ("timestamps", "abort", "shut_down", "reconnections", "patience_s")
    TIMESTAMPS_FIELD_NUMBER: _ClassVar[int]
    ABORT_FIELD_NUMBER: _ClassVar[int]
    SHUT_DOWN_FIELD_NUMBER: _ClassVar[int]
    RECONNECTIONS_FIELD_NUMBER: _ClassVar[int]
    PATIENCE_S_FIELD_NUMBER: _ClassVar[int]
    timestamps: Timestamps
    abort: Attempt
    shut_down: bool
    reconnections: _containers.RepeatedCompositeFieldContainer[Reconnection]
    patience_s: float
    def __init__(self, timestamps: _Optional[_Union[Timestamps, _Mapping]] = ..., abort: _Optional[_Union[Attempt, _Mapping]] = ..., shut_down: _Optional[bool] = ..., reconnections: _Optional[_Iterable[_Union[Reconnection, _Mapping]]] = ..., patience_s: _Optional[float] = ...) -> None: ...

class Timestamps(_message.Message):
    __slots__ = ("received_ns", "replied_ns")
    RECEIVED_NS_FIELD_NUMBER: _ClassVar[int]
    REPLIED_NS_FIELD_NUMBER: _ClassVar[int]
    received_ns: int
    replied_ns: int
    def __init__(self, received_ns: _Optional[int] = ..., replied_ns: _Optional[int] = ...) -> None: ...

class Progress(_message.Message):
    __slots__ = ("seconds", "totals", "bytes_per_s", "sightings")
    SECONDS_FIELD_NUMBER: _ClassVar[int]
    TOTALS_FIELD_NUMBER: _ClassVar[int]
    BYTES_PER_S_FIELD_NUMBER: _ClassVar[int]
    SIGHTINGS_FIELD_NUMBER: _ClassVar[int]
    seconds: bytes
    totals: Totals
    bytes_per_s: int
    sightings: _containers.RepeatedCompositeFieldContainer[SightingsBatch]
    def __init__(self, seconds: _Optional[bytes] = ..., totals: _Optional[_Union[Totals, _Mapping]] = ..., bytes_per_s: _Optional[int] = ..., sightings: _Optional[_Iterable[_Union[SightingsBatch, _Mapping]]] = ...) -> None: ...

class SightingsBatch(_message.Message):
    __slots__ = ("number", "sightings")
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    SIGHTINGS_FIELD_NUMBER: _ClassVar[int]
    number: int
    sightings: bytes
    def __init__(self, number: _Optional[int] = ..., sightings: _Optional[bytes] = ...) -> None: ...

class Totals(_message.Message):
    __slots__ = ("flows", "bytes", "bytes_per_s", "errors")
    FLOWS_FIELD_NUMBER: _ClassVar[int]
    BYTES_FIELD_NUMBER: _ClassVar[int]
    BYTES_PER_S_FIELD_NUMBER: _ClassVar[int]
    ERRORS_FIELD_NUMBER: _ClassVar[int]
    flows: _containers.RepeatedScalarFieldContainer[int]
    bytes: _containers.RepeatedScalarFieldContainer[int]
    bytes_per_s: _containers.RepeatedScalarFieldContainer[int]
    errors: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, flows: _Optional[_Iterable[int]] = ..., bytes: _Optional[_Iterable[int]] = ..., bytes_per_s: _Optional[_Iterable[int]] = ..., errors: _Optional[_Iterable[int]] = ...) -> None: ...

class RelayRequest(_message.Message):
    __slots__ = ("session", "message")
    SESSION_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    session: str
    message: Reconnection
    def __init__(self, session: _Optional[str] = ..., message: _Optional[_Union[Reconnection, _Mapping]] = ...) -> None: ...

class Reconnection(_message.Message):
    __slots__ = ("attempt", "to", "flow", "generation", "step", "attributes")
    class Step(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        OFFER: _ClassVar[Reconnection.Step]
        ANSWER: _ClassVar[Reconnection.Step]
        READY: _ClassVar[Reconnection.Step]
        FAILED: _ClassVar[Reconnection.Step]
    OFFER: Reconnection.Step
    ANSWER: Reconnection.Step
    READY: Reconnection.Step
    FAILED: Reconnection.Step
    ATTEMPT_FIELD_NUMBER: _ClassVar[int]
    TO_FIELD_NUMBER: _ClassVar[int]
    FLOW_FIELD_NUMBER: _ClassVar[int]
    GENERATION_FIELD_NUMBER: _ClassVar[int]
    STEP_FIELD_NUMBER: _ClassVar[int]
    ATTRIBUTES_FIELD_NUMBER: _ClassVar[int]
    attempt: Attempt
    to: str
    flow: int
    generation: int
    step: Reconnection.Step
    attributes: QueuePairList
    def __init__(self, attempt: _Optional[_Union[Attempt, _Mapping]] = ..., to: _Optional[str] = ..., flow: _Optional[int] = ..., generation: _Optional[int] = ..., step: _Optional[_Union[Reconnection.Step, str]] = ..., attributes: _Optional[_Union[QueuePairList, _Mapping]] = ...) -> None: ...

class BarrierRequest(_message.Message):
    __slots__ = ("session", "attempt", "fault", "log_tail", "attributes", "round_trip_ns", "clock_error_ns", "measurement", "progress", "start_late_s", "plan")
    class AttributesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: QueuePairList
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[QueuePairList, _Mapping]] = ...) -> None: ...
    SESSION_FIELD_NUMBER: _ClassVar[int]
    ATTEMPT_FIELD_NUMBER: _ClassVar[int]
    FAULT_FIELD_NUMBER: _ClassVar[int]
    LOG_TAIL_FIELD_NUMBER: _ClassVar[int]
    ATTRIBUTES_FIELD_NUMBER: _ClassVar[int]
    ROUND_TRIP_NS_FIELD_NUMBER: _ClassVar[int]
    CLOCK_ERROR_NS_FIELD_NUMBER: _ClassVar[int]
    MEASUREMENT_FIELD_NUMBER: _ClassVar[int]
    PROGRESS_FIELD_NUMBER: _ClassVar[int]
    START_LATE_S_FIELD_NUMBER: _ClassVar[int]
    PLAN_FIELD_NUMBER: _ClassVar[int]
    session: str
    attempt: Attempt
    fault: Fault
    log_tail: str
    attributes: _containers.MessageMap[str, QueuePairList]
    round_trip_ns: int
    clock_error_ns: int
    measurement: bytes
    progress: Progress
    start_late_s: float
    plan: bytes
    def __init__(self, session: _Optional[str] = ..., attempt: _Optional[_Union[Attempt, _Mapping]] = ..., fault: _Optional[_Union[Fault, _Mapping]] = ..., log_tail: _Optional[str] = ..., attributes: _Optional[_Mapping[str, QueuePairList]] = ..., round_trip_ns: _Optional[int] = ..., clock_error_ns: _Optional[int] = ..., measurement: _Optional[bytes] = ..., progress: _Optional[_Union[Progress, _Mapping]] = ..., start_late_s: _Optional[float] = ..., plan: _Optional[bytes] = ...) -> None: ...

class BarrierReply(_message.Message):
    __slots__ = ("timestamps", "stop", "attributes", "start_ns")
    class AttributesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: QueuePairList
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[QueuePairList, _Mapping]] = ...) -> None: ...
    TIMESTAMPS_FIELD_NUMBER: _ClassVar[int]
    STOP_FIELD_NUMBER: _ClassVar[int]
    ATTRIBUTES_FIELD_NUMBER: _ClassVar[int]
    START_NS_FIELD_NUMBER: _ClassVar[int]
    timestamps: Timestamps
    stop: bool
    attributes: _containers.MessageMap[str, QueuePairList]
    start_ns: int
    def __init__(self, timestamps: _Optional[_Union[Timestamps, _Mapping]] = ..., stop: _Optional[bool] = ..., attributes: _Optional[_Mapping[str, QueuePairList]] = ..., start_ns: _Optional[int] = ...) -> None: ...

class QueuePairList(_message.Message):
    __slots__ = ("queue_pairs",)
    QUEUE_PAIRS_FIELD_NUMBER: _ClassVar[int]
    queue_pairs: _containers.RepeatedCompositeFieldContainer[QueuePairAttributes]
    def __init__(self, queue_pairs: _Optional[_Iterable[_Union[QueuePairAttributes, _Mapping]]] = ...) -> None: ...

class QueuePairAttributes(_message.Message):
    __slots__ = ("id", "dials", "connected", "datagram", "tcp")
    ID_FIELD_NUMBER: _ClassVar[int]
    DIALS_FIELD_NUMBER: _ClassVar[int]
    CONNECTED_FIELD_NUMBER: _ClassVar[int]
    DATAGRAM_FIELD_NUMBER: _ClassVar[int]
    TCP_FIELD_NUMBER: _ClassVar[int]
    id: int
    dials: bool
    connected: ConnectedAttributes
    datagram: DatagramAttributes
    tcp: TcpAttributes
    def __init__(self, id: _Optional[int] = ..., dials: _Optional[bool] = ..., connected: _Optional[_Union[ConnectedAttributes, _Mapping]] = ..., datagram: _Optional[_Union[DatagramAttributes, _Mapping]] = ..., tcp: _Optional[_Union[TcpAttributes, _Mapping]] = ...) -> None: ...

class ConnectedAttributes(_message.Message):
    __slots__ = ("qp_number", "first_psn", "buffer_address", "remote_keys", "ece")
    QP_NUMBER_FIELD_NUMBER: _ClassVar[int]
    FIRST_PSN_FIELD_NUMBER: _ClassVar[int]
    BUFFER_ADDRESS_FIELD_NUMBER: _ClassVar[int]
    REMOTE_KEYS_FIELD_NUMBER: _ClassVar[int]
    ECE_FIELD_NUMBER: _ClassVar[int]
    qp_number: int
    first_psn: int
    buffer_address: int
    remote_keys: _containers.RepeatedScalarFieldContainer[int]
    ece: int
    def __init__(self, qp_number: _Optional[int] = ..., first_psn: _Optional[int] = ..., buffer_address: _Optional[int] = ..., remote_keys: _Optional[_Iterable[int]] = ..., ece: _Optional[int] = ...) -> None: ...

class DatagramAttributes(_message.Message):
    __slots__ = ("qp_number", "qkey")
    QP_NUMBER_FIELD_NUMBER: _ClassVar[int]
    QKEY_FIELD_NUMBER: _ClassVar[int]
    qp_number: int
    qkey: int
    def __init__(self, qp_number: _Optional[int] = ..., qkey: _Optional[int] = ...) -> None: ...

class TcpAttributes(_message.Message):
    __slots__ = ("port", "secret")
    PORT_FIELD_NUMBER: _ClassVar[int]
    SECRET_FIELD_NUMBER: _ClassVar[int]
    port: int
    secret: bytes
    def __init__(self, port: _Optional[int] = ..., secret: _Optional[bytes] = ...) -> None: ...

class Holder(_message.Message):
    __slots__ = ("pid", "start_ticks")
    PID_FIELD_NUMBER: _ClassVar[int]
    START_TICKS_FIELD_NUMBER: _ClassVar[int]
    pid: int
    start_ticks: int
    def __init__(self, pid: _Optional[int] = ..., start_ticks: _Optional[int] = ...) -> None: ...

class HoldRequest(_message.Message):
    __slots__ = ("holder", "version", "port", "loopback_only", "keep_s")
    HOLDER_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    PORT_FIELD_NUMBER: _ClassVar[int]
    LOOPBACK_ONLY_FIELD_NUMBER: _ClassVar[int]
    KEEP_S_FIELD_NUMBER: _ClassVar[int]
    holder: Holder
    version: str
    port: int
    loopback_only: bool
    keep_s: float
    def __init__(self, holder: _Optional[_Union[Holder, _Mapping]] = ..., version: _Optional[str] = ..., port: _Optional[int] = ..., loopback_only: _Optional[bool] = ..., keep_s: _Optional[float] = ...) -> None: ...

class CancelRequest(_message.Message):
    __slots__ = ("run",)
    RUN_FIELD_NUMBER: _ClassVar[int]
    run: str
    def __init__(self, run: _Optional[str] = ...) -> None: ...

class ShutdownRequest(_message.Message):
    __slots__ = ("holder", "force")
    HOLDER_FIELD_NUMBER: _ClassVar[int]
    FORCE_FIELD_NUMBER: _ClassVar[int]
    holder: Holder
    force: bool
    def __init__(self, holder: _Optional[_Union[Holder, _Mapping]] = ..., force: _Optional[bool] = ...) -> None: ...

class LeaderStatus(_message.Message):
    __slots__ = ("running", "accepted", "version", "port", "keep_s", "holders", "followers", "runs", "cancelled")
    RUNNING_FIELD_NUMBER: _ClassVar[int]
    ACCEPTED_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    PORT_FIELD_NUMBER: _ClassVar[int]
    KEEP_S_FIELD_NUMBER: _ClassVar[int]
    HOLDERS_FIELD_NUMBER: _ClassVar[int]
    FOLLOWERS_FIELD_NUMBER: _ClassVar[int]
    RUNS_FIELD_NUMBER: _ClassVar[int]
    CANCELLED_FIELD_NUMBER: _ClassVar[int]
    running: bool
    accepted: bool
    version: str
    port: int
    keep_s: float
    holders: _containers.RepeatedCompositeFieldContainer[Holder]
    followers: _containers.RepeatedCompositeFieldContainer[FollowerStatus]
    runs: _containers.RepeatedCompositeFieldContainer[RunStatus]
    cancelled: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, running: _Optional[bool] = ..., accepted: _Optional[bool] = ..., version: _Optional[str] = ..., port: _Optional[int] = ..., keep_s: _Optional[float] = ..., holders: _Optional[_Iterable[_Union[Holder, _Mapping]]] = ..., followers: _Optional[_Iterable[_Union[FollowerStatus, _Mapping]]] = ..., runs: _Optional[_Iterable[_Union[RunStatus, _Mapping]]] = ..., cancelled: _Optional[_Iterable[str]] = ...) -> None: ...

class FollowerStatus(_message.Message):
    __slots__ = ("name", "rack", "fingerprint", "state")
    NAME_FIELD_NUMBER: _ClassVar[int]
    RACK_FIELD_NUMBER: _ClassVar[int]
    FINGERPRINT_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    name: str
    rack: str
    fingerprint: str
    state: str
    def __init__(self, name: _Optional[str] = ..., rack: _Optional[str] = ..., fingerprint: _Optional[str] = ..., state: _Optional[str] = ...) -> None: ...

class RunStatus(_message.Message):
    __slots__ = ("id", "run_dir", "benchmark", "state", "experiments", "ended", "running", "queues", "progress")
    class QueuesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    ID_FIELD_NUMBER: _ClassVar[int]
    RUN_DIR_FIELD_NUMBER: _ClassVar[int]
    BENCHMARK_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    EXPERIMENTS_FIELD_NUMBER: _ClassVar[int]
    ENDED_FIELD_NUMBER: _ClassVar[int]
    RUNNING_FIELD_NUMBER: _ClassVar[int]
    QUEUES_FIELD_NUMBER: _ClassVar[int]
    PROGRESS_FIELD_NUMBER: _ClassVar[int]
    id: str
    run_dir: str
    benchmark: str
    state: str
    experiments: int
    ended: int
    running: _containers.RepeatedScalarFieldContainer[str]
    queues: _containers.ScalarMap[str, int]
    progress: str
    def __init__(self, id: _Optional[str] = ..., run_dir: _Optional[str] = ..., benchmark: _Optional[str] = ..., state: _Optional[str] = ..., experiments: _Optional[int] = ..., ended: _Optional[int] = ..., running: _Optional[_Iterable[str]] = ..., queues: _Optional[_Mapping[str, int]] = ..., progress: _Optional[str] = ...) -> None: ...

class SubmitRequest(_message.Message):
    __slots__ = ("holder", "run_dir", "patience_s")
    HOLDER_FIELD_NUMBER: _ClassVar[int]
    RUN_DIR_FIELD_NUMBER: _ClassVar[int]
    PATIENCE_S_FIELD_NUMBER: _ClassVar[int]
    holder: Holder
    run_dir: str
    patience_s: float
    def __init__(self, holder: _Optional[_Union[Holder, _Mapping]] = ..., run_dir: _Optional[str] = ..., patience_s: _Optional[float] = ...) -> None: ...

class RunEvent(_message.Message):
    __slots__ = ("progress", "status", "error", "awaited", "burn_in_s")
    PROGRESS_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    AWAITED_FIELD_NUMBER: _ClassVar[int]
    BURN_IN_S_FIELD_NUMBER: _ClassVar[int]
    progress: str
    status: str
    error: str
    awaited: str
    burn_in_s: float
    def __init__(self, progress: _Optional[str] = ..., status: _Optional[str] = ..., error: _Optional[str] = ..., awaited: _Optional[str] = ..., burn_in_s: _Optional[float] = ...) -> None: ...
