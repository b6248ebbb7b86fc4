from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Nothing(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Stamps(_message.Message):
    __slots__ = ("received_ns", "replied_ns")
    RECEIVED_NS_FIELD_NUMBER: _ClassVar[int]
    REPLIED_NS_FIELD_NUMBER: _ClassVar[int]
    received_ns: int
    replied_ns: int
    def __init__(self, received_ns: _Optional[int] = ..., replied_ns: _Optional[int] = ...) -> None: ...

class Turn(_message.Message):
    __slots__ = ("trial", "attempt")
    TRIAL_FIELD_NUMBER: _ClassVar[int]
    ATTEMPT_FIELD_NUMBER: _ClassVar[int]
    trial: int
    attempt: int
    def __init__(self, trial: _Optional[int] = ..., attempt: _Optional[int] = ...) -> None: ...

class Fault(_message.Message):
    __slots__ = ("phase", "message", "feature")
    PHASE_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    FEATURE_FIELD_NUMBER: _ClassVar[int]
    phase: str
    message: str
    feature: str
    def __init__(self, phase: _Optional[str] = ..., message: _Optional[str] = ..., feature: _Optional[str] = ...) -> None: ...

class Join(_message.Message):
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

class Welcome(_message.Message):
    __slots__ = ("silence_s", "boot_id")
    SILENCE_S_FIELD_NUMBER: _ClassVar[int]
    BOOT_ID_FIELD_NUMBER: _ClassVar[int]
    silence_s: float
    boot_id: str
    def __init__(self, silence_s: _Optional[float] = ..., boot_id: _Optional[str] = ...) -> None: ...

class Beat(_message.Message):
    __slots__ = ("session", "hurry", "turn", "progress", "aborted", "log_tail", "fault")
    SESSION_FIELD_NUMBER: _ClassVar[int]
    HURRY_FIELD_NUMBER: _ClassVar[int]
    TURN_FIELD_NUMBER: _ClassVar[int]
    PROGRESS_FIELD_NUMBER: _ClassVar[int]
    ABORTED_FIELD_NUMBER: _ClassVar[int]
    LOG_TAIL_FIELD_NUMBER: _ClassVar[int]
    FAULT_FIELD_NUMBER: _ClassVar[int]
    session: str
    hurry: bool
    turn: Turn
    progress: bytes
    aborted: Turn
    log_tail: str
    fault: Fault
    def __init__(self, session: _Optional[str] = ..., hurry: _Optional[bool] = ..., turn: _Optional[_Union[Turn, _Mapping]] = ..., progress: _Optional[bytes] = ..., aborted: _Optional[_Union[Turn, _Mapping]] = ..., log_tail: _Optional[str] = ..., fault: _Optional[_Union[Fault, _Mapping]] = ...) -> None: ...

class BeatReply(_message.Message):
    __slots__ = ("stamps", "abort", "shut_down")
    STAMPS_FIELD_NUMBER: _ClassVar[int]
    ABORT_FIELD_NUMBER: _ClassVar[int]
    SHUT_DOWN_FIELD_NUMBER: _ClassVar[int]
    stamps: Stamps
    abort: Turn
    shut_down: bool
    def __init__(self, stamps: _Optional[_Union[Stamps, _Mapping]] = ..., abort: _Optional[_Union[Turn, _Mapping]] = ..., shut_down: _Optional[bool] = ...) -> None: ...

class OrderRequest(_message.Message):
    __slots__ = ("session", "after")
    SESSION_FIELD_NUMBER: _ClassVar[int]
    AFTER_FIELD_NUMBER: _ClassVar[int]
    session: str
    after: int
    def __init__(self, session: _Optional[str] = ..., after: _Optional[int] = ...) -> None: ...

class Order(_message.Message):
    __slots__ = ("number", "turn", "assignment")
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    TURN_FIELD_NUMBER: _ClassVar[int]
    ASSIGNMENT_FIELD_NUMBER: _ClassVar[int]
    number: int
    turn: Turn
    assignment: bytes
    def __init__(self, number: _Optional[int] = ..., turn: _Optional[_Union[Turn, _Mapping]] = ..., assignment: _Optional[bytes] = ...) -> None: ...

class Description(_message.Message):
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

class Arrival(_message.Message):
    __slots__ = ("session", "turn", "fault", "log_tail", "offers", "round_trip_ns", "clock_error_ns", "measurement")
    class OffersEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: bytes
        def __init__(self, key: _Optional[str] = ..., value: _Optional[bytes] = ...) -> None: ...
    SESSION_FIELD_NUMBER: _ClassVar[int]
    TURN_FIELD_NUMBER: _ClassVar[int]
    FAULT_FIELD_NUMBER: _ClassVar[int]
    LOG_TAIL_FIELD_NUMBER: _ClassVar[int]
    OFFERS_FIELD_NUMBER: _ClassVar[int]
    ROUND_TRIP_NS_FIELD_NUMBER: _ClassVar[int]
    CLOCK_ERROR_NS_FIELD_NUMBER: _ClassVar[int]
    MEASUREMENT_FIELD_NUMBER: _ClassVar[int]
    session: str
    turn: Turn
    fault: Fault
    log_tail: str
    offers: _containers.ScalarMap[str, bytes]
    round_trip_ns: int
    clock_error_ns: int
    measurement: bytes
    def __init__(self, session: _Optional[str] = ..., turn: _Optional[_Union[Turn, _Mapping]] = ..., fault: _Optional[_Union[Fault, _Mapping]] = ..., log_tail: _Optional[str] = ..., offers: _Optional[_Mapping[str, bytes]] = ..., round_trip_ns: _Optional[int] = ..., clock_error_ns: _Optional[int] = ..., measurement: _Optional[bytes] = ...) -> None: ...

class Release(_message.Message):
    __slots__ = ("stamps", "stop", "offers", "start_ns")
    class OffersEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: bytes
        def __init__(self, key: _Optional[str] = ..., value: _Optional[bytes] = ...) -> None: ...
    STAMPS_FIELD_NUMBER: _ClassVar[int]
    STOP_FIELD_NUMBER: _ClassVar[int]
    OFFERS_FIELD_NUMBER: _ClassVar[int]
    START_NS_FIELD_NUMBER: _ClassVar[int]
    stamps: Stamps
    stop: bool
    offers: _containers.ScalarMap[str, bytes]
    start_ns: int
    def __init__(self, stamps: _Optional[_Union[Stamps, _Mapping]] = ..., stop: _Optional[bool] = ..., offers: _Optional[_Mapping[str, bytes]] = ..., start_ns: _Optional[int] = ...) -> None: ...

class Farewell(_message.Message):
    __slots__ = ("session", "reason", "log_tail")
    SESSION_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    LOG_TAIL_FIELD_NUMBER: _ClassVar[int]
    session: str
    reason: str
    log_tail: str
    def __init__(self, session: _Optional[str] = ..., reason: _Optional[str] = ..., log_tail: _Optional[str] = ...) -> None: ...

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

class LabReply(_message.Message):
    __slots__ = ("status",)
    STATUS_FIELD_NUMBER: _ClassVar[int]
    status: bytes
    def __init__(self, status: _Optional[bytes] = ...) -> None: ...

class SubmitRequest(_message.Message):
    __slots__ = ("holder", "run_dir")
    HOLDER_FIELD_NUMBER: _ClassVar[int]
    RUN_DIR_FIELD_NUMBER: _ClassVar[int]
    holder: Holder
    run_dir: str
    def __init__(self, holder: _Optional[_Union[Holder, _Mapping]] = ..., run_dir: _Optional[str] = ...) -> None: ...

class RunEvent(_message.Message):
    __slots__ = ("progress", "status", "error")
    PROGRESS_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    progress: str
    status: str
    error: str
    def __init__(self, progress: _Optional[str] = ..., status: _Optional[str] = ..., error: _Optional[str] = ...) -> None: ...
