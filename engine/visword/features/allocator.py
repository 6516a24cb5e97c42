"""Keeping SIFT's pyramid off the kernel's page tables."""

import ctypes
import functools
import platform

M_TRIM_THRESHOLD, M_TOP_PAD, M_MMAP_THRESHOLD = -1, -2, -3


@functools.cache
def reuse_freed_memory() -> None:
    """glibc would map and unmap some 70 MB for every image, which adds half to SIFT's time."""
    if platform.libc_ver()[0] == "glibc":
        set_option = ctypes.CDLL(None).mallopt
        set_option(M_MMAP_THRESHOLD, 32 << 20)
        set_option(M_TRIM_THRESHOLD, 256 << 20)
        set_option(M_TOP_PAD, 64 << 20)  # also keeps the emptied heaps of other threads
