"""The decorators that compile kernels. Numba's options and private parts are only here, in `caching` and `boxing`."""

import contextlib
import functools
import sys
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast

import numba
from numba import extending, types
from numba.core import cgutils, codegen, compiler, compiler_machinery, event, lowering, typed_passes
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher

from bnet.collector import without_garbage_collection
from bnet.kernels.boxing import SignalSafeAPI
from bnet.kernels.caching import KernelCache
from bnet.kernels.loading import checksum_of_kernels, stopping_the_clock

_Function = TypeVar("_Function", bound=Callable[..., Any])


def kernel(*, allocates: bool, internal: bool = False) -> Callable[[_Function], _Function]:
    """Return a decorator that compiles a function at its first call. The compiled function releases the GIL.

    Args:
        allocates: Whether the function creates or returns arrays. If not, it is compiled without reference counting,
            which can cost more than its arithmetic.
        internal: Whether only other kernels call it. It then compiles much sooner, as a part of each caller, and
            Python cannot call it. The machine code of any other kernel is cached on disk.
    """
    options = {} if allocates else {"_nrt": False}

    def decorate(function: _Function) -> _Function:
        if internal:
            return _compile(function, no_cpython_wrapper=True, **options)
        return _compile_with_cache(function, **options)

    return decorate


def inlined(function: _Function) -> _Function:
    """Compile a function into each kernel that calls it, for inner loops where even a call costs too much.

    It must neither create nor return arrays.
    """
    return _compile(function, forceinline=True, no_cpython_wrapper=True, _nrt=False)


def allow_in_kernels(*functions: Callable[..., Any]) -> None:
    """Let kernels call these plain functions, which Python can still run without numba. None may create arrays."""
    for function in functions:
        extending.register_jitable(_nrt=False, error_model="numpy")(function)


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
    return cast(_Function, _Dispatcher(function, targetoptions=shared_options | options, pipeline_class=_Compiler))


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
        announcing = event.install_listener("numba:compile", _CompilationListener())
        with stopping_the_clock(), global_compiler_lock, without_garbage_collection(), _jit_enabled(), announcing:
            return super().compile(signature)

    def add_overload(self, compiled: Any) -> None:
        if isinstance(compiled.library, _InternalLibrary):
            # Other kernels find it here. Numba's table for calls from Python takes only machine code.
            self.overloads[tuple(compiled.signature.args)] = compiled
        else:
            super().add_overload(compiled)


class _InternalLibrary(codegen.JITCodeLibrary):  # type: ignore[misc]
    """The LLVM module of an internal kernel. Numba would optimise it and emit machine code that never runs."""

    def _optimize_final_module(self) -> None:
        """Leave this to the kernel that Python calls."""

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _Lower(lowering.Lower):  # type: ignore[misc]
    """Numba's translation of a function to LLVM, with a fraction of the instructions for an entry of an array."""

    def lower_getitem(self, result_type: Any, expression: Any, array: Any, index: Any, signature: Any) -> Any:
        if not self._is_entry(array, index):
            return super().lower_getitem(result_type, expression, array, index, signature)
        entry = self.builder.load(self._address(array, index))
        return self.context.cast(self.builder, entry, signature.return_type, result_type)

    def lower_setitem(self, array: Any, index: Any, value: Any, signature: Any) -> Any:
        if not self._is_entry(array, index):
            return super().lower_setitem(array, index, value, signature)
        entry = self._cast_var(value, self.typeof(array.name).dtype)
        return self.builder.store(entry, self._address(array, index))

    def _is_entry(self, array: Any, index: Any) -> bool:
        """Return whether an index has an integer for each axis of a C-contiguous array of numbers."""
        array_type, index_type = self.typeof(array.name), self.typeof(index.name)
        if not isinstance(array_type, types.Array) or array_type.layout != "C" or not array_type.aligned:
            return False
        axis_types = index_type if isinstance(index_type, types.BaseTuple) else [index_type]
        are_integers = all(isinstance(each, types.Integer) for each in axis_types)
        return are_integers and len(axis_types) == array_type.ndim > 0 and isinstance(array_type.dtype, types.Number)

    def _address(self, array: Any, index: Any) -> Any:
        """Emit the address of an entry. A negative index counts from the end, as usual."""
        builder, index_type = self.builder, self.typeof(index.name)
        model, fields = self.context.data_model_manager[self.typeof(array.name)], self.loadvar(array.name)
        if isinstance(index_type, types.BaseTuple):
            axis_types, positions = index_type, cgutils.unpack_tuple(builder, self.loadvar(index.name))
        else:
            axis_types, positions = [index_type], [self.loadvar(index.name)]
        sizes = cgutils.unpack_tuple(builder, model.get(builder, fields, "shape"))
        offset = None
        for axis_type, given, size in zip(axis_types, positions, sizes, strict=True):
            position = self.context.cast(builder, given, axis_type, types.intp)
            if axis_type.signed:
                is_negative = builder.icmp_signed("<", position, position.type(0))
                position = builder.select(is_negative, builder.add(position, size), position)
            offset = position if offset is None else builder.add(builder.mul(offset, size), position)
        return builder.gep(model.get(builder, fields, "data"), [offset])


@compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(typed_passes.NativeLowering):  # type: ignore[misc]
    """Numba's pass that runs `_Lower`, and here gives an internal kernel an `_InternalLibrary`."""

    _name = "bnet_lowering"
    lowering_class = _Lower

    def run_pass(self, state: Any) -> bool:
        if not state.flags.no_cpython_wrapper:
            context = state.targetctx
            state.targetctx = context.subtarget(get_python_api=functools.partial(SignalSafeAPI, context))
            return bool(super().run_pass(state))
        state.flags.no_compile = True
        state.library = _InternalLibrary(state.targetctx.codegen(), state.func_id.func_qualname)
        super().run_pass(state)
        # Callers look a function up by its entry point, so it needs a stand-in for one.
        state.cr = state.cr._replace(cfunc=object())
        state.targetctx.insert_user_function(state.cr.cfunc, state.cr.fndesc, [state.library])
        return True


class _Compiler(compiler.CompilerBase):  # type: ignore[misc]
    """Numba's nopython pipeline, with `_Lowering`, and without the search for array expressions to fuse."""

    def define_pipelines(self) -> list[Any]:
        pipeline = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        pipeline.passes = [
            (_Lowering if each is typed_passes.NativeLowering else each, description)
            for each, description in pipeline.passes
            if each is not typed_passes.NopythonRewrites
        ]
        pipeline.finalize()
        return [pipeline]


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
        print("Compiling bnet's kernels. This takes several seconds, once.", file=sys.stderr)


class _CompilationListener(event.Listener):  # type: ignore[misc]
    """Tells a user at a terminal why the first use of the kernels takes so long."""

    def on_start(self, started: Any) -> None:
        _announce_once()

    def on_end(self, ended: Any) -> None:
        """Do nothing. Numba requires the method."""
