"""The decorators that compile kernels. Every use of numba's options and private parts is here or in `caching`."""

import contextlib
import functools
import sys
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast

import numba
from numba import extending
from numba.core import event
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher

from bnet.kernels.caching import KernelCache
from bnet.kernels.loading import checksum_of_kernels

_Function = TypeVar("_Function", bound=Callable[..., Any])


def kernel(*, allocates: bool, internal: bool = False) -> Callable[[_Function], _Function]:
    """Return a decorator that compiles a function at its first call. The compiled function releases the GIL.

    Args:
        allocates: Whether the function creates or returns arrays. If not, it is compiled without reference counting,
            which can cost more than its arithmetic.
        internal: Whether only other kernels call it. It then has no wrapper for Python, so it compiles sooner, and
            calling it from Python crashes the interpreter. The machine code of any other kernel is cached on disk,
            together with that of the internal kernels that it calls.
    """
    options = {} if allocates else {"_nrt": False}

    def decorate(function: _Function) -> _Function:
        if internal:
            return _compile(function, no_cpython_wrapper=True, **options)
        return _compile_with_cache(function, **options)

    return decorate


def inlined(function: _Function) -> _Function:
    """Compile a function into each kernel that calls it, for inner loops where even a call costs too much."""
    return _compile(function, inline="always")


def intrinsic(definition: Callable[..., Any]) -> Callable[..., Any]:
    """Return a function that kernels can call, from a definition that emits LLVM instructions.

    The definition takes numba's typing context and the types of the arguments. It returns the signature and a function
    that generates the code. Kernels call the result without the typing context.
    """
    return cast(Callable[..., Any], extending.intrinsic(definition))


def element_pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Emit the address of `array.flat[index]`, for an intrinsic whose arguments begin with `array` and `index`."""
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.gep(array.data, [arguments[1]])


def _compile(function: _Function, **options: Any) -> _Function:
    """Return numba's dispatcher for a function, in which division by zero gives infinity or NaN, as in NumPy."""
    shared_options = {"nopython": True, "nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    return cast(_Function, _Dispatcher(function, targetoptions=shared_options | options))


def _compile_with_cache(function: _Function, **options: Any) -> _Function:
    """Return a dispatcher that keeps its machine code on disk, if numba finds a folder that it can write to."""
    # Numba names the cached code after the function, and does not notice a change in the files that it calls into.
    function.__qualname__ += f"_{checksum_of_kernels()}"
    dispatcher = _compile(function, **options)
    with contextlib.suppress(RuntimeError):
        cast(Any, dispatcher)._cache = KernelCache(function)
    return dispatcher


class _Dispatcher(CPUDispatcher):  # type: ignore[misc]
    """What `numba.njit` makes of a function, with changes that leave the compilation of other code alone."""

    def get_call_template(self, argument_types: Any, keywords: Any) -> Any:
        # Numba gives each constant a type of its own, and would compile the function again for each one.
        plain_types = tuple(numba.types.unliteral(each) for each in argument_types)
        return super().get_call_template(plain_types, keywords)

    def compile(self, signature: Any) -> Any:
        with global_compiler_lock, _jit_enabled(), event.install_listener("numba:compile", _CompilationListener()):
            return super().compile(signature)


@contextlib.contextmanager
def _jit_enabled() -> Iterator[None]:
    """Suspend NUMBA_DISABLE_JIT. People set it to debug their own code, and the kernels cannot run as Python."""
    setting = numba.config.DISABLE_JIT
    numba.config.DISABLE_JIT = False
    try:
        yield
    finally:
        numba.config.DISABLE_JIT = setting


@functools.cache
def _announce_once() -> None:
    if sys.stderr and sys.stderr.isatty():
        print("Compiling bnet's kernels. This takes up to a minute, once.", file=sys.stderr)


class _CompilationListener(event.Listener):  # type: ignore[misc]
    """Tells a user at a terminal why the first use of the kernels takes so long."""

    def on_start(self, started: Any) -> None:
        _announce_once()

    def on_end(self, ended: Any) -> None:
        """Do nothing. Numba requires the method."""
