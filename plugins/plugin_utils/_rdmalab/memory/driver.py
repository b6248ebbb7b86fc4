"""What every vendor's GPU driver must do, and the loading of its library."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from ..engine.handles import DmaBuf
from ..errors import RdmalabError

# The arguments of each function, by its name in the library. Every one returns a status, which is 0 for success.
Declarations = Mapping[str, Sequence[Any]]


class DriverError(RdmalabError):
    """A call into a GPU's driver failed."""

    def __init__(self, message: str, status: int = -1) -> None:
        super().__init__(message)
        self.status = status


class OpenGpu(Protocol):
    """One GPU. Any thread may make these calls. Each has finished when it returns, or raises DriverError."""

    def allocate(self, size_bytes: int) -> int:
        """The address of that much zeroed memory."""

    def free(self, address: int) -> None: ...

    def export(self, address: int, size_bytes: int, over_pcie: bool) -> DmaBuf:
        """The range is page-aligned. The caller closes the descriptor.

        A GPU that is attached by both C2C and PCIe is mapped for C2C, unless `over_pcie`.
        """

    def copy_in(self, address: int, host_address: int, size_bytes: int) -> None: ...

    def copy_out(self, host_address: int, address: int, size_bytes: int) -> None: ...

    def close(self) -> None: ...


@dataclass(frozen=True)
class Driver:
    """One vendor's. Nothing here starts the driver but `open_gpu`."""

    load: Callable[[], Library]
    open_gpu: Callable[[str], OpenGpu]  # By its PCI address.
    export_function: str  # An older library lacks it.


class Library:
    """A driver's library, whose calls raise when they fail."""

    def __init__(self, names: Sequence[str], declarations: Declarations, explainer: str, fix: str) -> None:
        """`explainer` is the function that turns a status into words."""
        self._name, self._explainer = names[0], explainer
        errors = []
        for name in names:
            try:
                self._library = ctypes.CDLL(name)
                break
            except OSError as error:
                errors.append(error)
        else:
            raise DriverError(f"the GPU driver's library cannot be loaded ({errors[0]}). {fix}")
        for function, arguments in declarations.items():
            if self.has(function):
                getattr(self._library, function).argtypes = arguments

    def has(self, function: str) -> bool:
        return hasattr(self._library, function)

    def call(self, function: str, *arguments: Any) -> None:
        if not self.has(function):
            raise DriverError(f"{self._name} is too old to have {function}")
        if status := getattr(self._library, function)(*arguments):
            words = ctypes.c_char_p()
            getattr(self._library, self._explainer)(status, ctypes.byref(words))
            explanation = (words.value or b"an unknown error").decode(errors="replace")
            raise DriverError(f"{function} failed with {explanation} ({status})", status)
