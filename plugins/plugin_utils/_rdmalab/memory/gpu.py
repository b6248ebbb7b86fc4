"""Buffers in a GPU's memory, whichever vendor's. The CPU never touches them."""

from __future__ import annotations

import contextlib
import ctypes
import logging
import os
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

from ..benchmark.units import format_size
from ..engine.binding import CopyCallback
from ..engine.handles import Buffers, Copies
from ..errors import RdmalabError
from ..model.gpu_vendors import Vendor
from ..planning.layout import round_up
from . import cuda, rocm
from .driver import Driver, DriverError, OpenGpu

DRIVERS: dict[Vendor, Driver] = {"nvidia": cuda.DRIVER, "amd": rocm.DRIVER}
_GPU_PAGE_BYTES = 64 << 10  # What peer memory pins. No host's page is larger.
_LINGER_S = 30


class OpenGpus:
    """Opening a GPU is slow, and a scan has thousands of trials. So each stays open until none has been
    used for a while. A follower that is kept between runs then holds nothing on any GPU.
    """

    def __init__(self, linger_s: float) -> None:
        self._linger_s = linger_s
        self._lock = threading.Lock()
        self._gpus: dict[str, OpenGpu] = {}
        self._users: Counter[str] = Counter()
        self._timer: threading.Timer | None = None

    @contextlib.contextmanager
    def use(self, driver: Driver, pci_address: str) -> Iterator[OpenGpu]:
        with self._lock:
            if pci_address not in self._gpus:
                self._gpus[pci_address] = driver.open_gpu(pci_address)
            self._users[pci_address] += 1
        try:
            yield self._gpus[pci_address]
        finally:
            with self._lock:
                self._users[pci_address] -= 1
                if self._timer:
                    self._timer.cancel()
                self._timer = threading.Timer(self._linger_s, self._close_unused)
                self._timer.daemon = True
                self._timer.start()

    def _close_unused(self) -> None:
        with self._lock:
            for address in [address for address in self._gpus if not self._users[address]]:
                _release(self._gpus.pop(address).close)


_OPEN_GPUS = OpenGpus(_LINGER_S)


@contextlib.contextmanager
def gpu_buffers(
    vendor: Vendor, pci_address: str, size_bytes: int, over_pcie: bool = False
) -> Iterator[Buffers]:
    with contextlib.ExitStack() as owned:
        try:
            gpu = owned.enter_context(_OPEN_GPUS.use(DRIVERS[vendor], pci_address))
        except DriverError as error:
            raise RdmalabError(f"cannot use the GPU at {pci_address}: {str(error).rstrip('.')}.") from None
        whole_bytes = round_up(size_bytes, _GPU_PAGE_BYTES)
        try:
            start = gpu.allocate(whole_bytes + _GPU_PAGE_BYTES)  # A driver need not align it to a page.
        except DriverError as error:
            raise RdmalabError(
                f"cannot put {format_size(whole_bytes)} of buffers on the GPU at {pci_address}: {error}. "
                "Stop whatever else uses that GPU, or lower the size, outstanding or queue_pairs."
            ) from None
        owned.callback(_release, gpu.free, start)
        address, dma_buf, no_dma_buf = round_up(start, _GPU_PAGE_BYTES), None, ""
        try:
            dma_buf = gpu.export(address, whole_bytes, over_pcie)
            owned.callback(os.close, dma_buf.descriptor)
        except DriverError as error:
            no_dma_buf = str(error)
        callbacks = _for_engine(gpu.copy_in), _for_engine(gpu.copy_out)  # They live as long as this frame.
        copies = Copies(*(ctypes.cast(callback, ctypes.c_void_p).value or 0 for callback in callbacks))
        yield Buffers(address, size_bytes, copies, dma_buf, no_dma_buf)


def _for_engine(copy: Callable[[int, int, int], None]) -> Any:
    def callback(_: object, to: int, source: int, size_bytes: int) -> int:
        try:
            copy(to, source, size_bytes)
        except DriverError as error:
            logging.error("%s", error)
            return error.status
        return 0

    return CopyCallback(callback)


def _release(call: Callable[..., None], *arguments: int) -> None:
    """A GPU that has failed refuses this too. The trial has reported that, and the follower must go on."""
    try:
        call(*arguments)
    except DriverError as error:
        logging.error("%s", error)
