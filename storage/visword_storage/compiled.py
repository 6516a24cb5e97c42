"""How every numba kernel is compiled, and the machine operations that numba lacks.

Kernels check no bounds.
"""

import functools
import inspect
import logging
import pickle
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

import numba.extending
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import event
from xxhash import xxh3_64

_jit: Any = functools.partial(numba.njit, error_model="numpy", no_cfunc_wrapper=True)

intrinsic: Callable[[Callable[..., Any]], Any] = numba.extending.intrinsic


def kernel(function: Callable[..., Any]) -> Any:
    """Compile on first call, without the GIL, and keep the machine code on disk if possible."""
    # numba names a cache file after the function, and checks only the function's own file.
    function.__qualname__ += f"_{_fingerprint(sys.modules[function.__module__])}"
    try:
        return _jit(function, nogil=True, cache=True)
    except RuntimeError:  # neither the package nor the user's cache folder is writable
        return _jit(function, nogil=True)


@functools.cache
def _fingerprint(module: ModuleType) -> str:
    """A digest of all that a module's kernels can compile in: its source, and what it imports."""
    digest = xxh3_64(Path(inspect.getfile(module)).read_bytes())
    for value in list(vars(module).values()):
        home = inspect.getmodule(value)
        if isinstance(value, int | float | tuple | np.ndarray | np.generic):
            digest.update(pickle.dumps(value))
        elif home and home is not module and home.__name__.startswith("visword"):
            digest.update(_fingerprint(home).encode())
    return digest.hexdigest()


def inlined(function: Callable[..., Any]) -> Any:
    """A small part of kernels, which LLVM compiles into its callers. Python cannot call it."""
    return _jit(function, forceinline=True, no_cpython_wrapper=True)


def routine(function: Callable[..., Any]) -> Any:
    """A larger part of kernels. Python cannot call it."""
    return _jit(function, no_cpython_wrapper=True)


class _Announcer(event.Listener):
    """Says once why the first call is slow."""

    said = False

    def on_start(self, started: event.Event) -> None:
        if not self.said and started.data["dispatcher"].__module__.startswith("visword"):
            self.said = True
            logging.getLogger("visword").warning(
                "Compiling visword's kernels for this processor, which takes some seconds. They "
                "are kept if the package or NUMBA_CACHE_DIR is writable."
            )

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _Announcer())


@intrinsic
def popcount(context: Any, bits: Any) -> Any:
    """The number of set bits of a uint64, as an int64."""
    return types.int64(types.uint64), lambda context, builder, _, args: builder.ctpop(args[0])


@intrinsic
def pointer(context: Any, address: Any) -> Any:
    """An int64 address as a pointer for `numba.carray`."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.inttoptr(args[0], context.get_value_type(types.voidptr))

    return types.voidptr(types.int64), build


@intrinsic
def prefetch(context: Any, address: Any) -> Any:
    """Start loading the cache line at an int64 address. Any address is safe."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        byte_pointer, int32 = context.get_value_type(types.voidptr), ir.IntType(32)
        shape = ir.FunctionType(ir.VoidType(), [byte_pointer, int32, int32, int32])
        function = builder.module.declare_intrinsic("llvm.prefetch", [byte_pointer], shape)
        for_reading, all_levels, as_data = int32(0), int32(3), int32(1)
        line = builder.inttoptr(args[0], byte_pointer)
        builder.call(function, [line, for_reading, all_levels, as_data])
        return context.get_dummy_value()

    return types.void(types.int64), build
