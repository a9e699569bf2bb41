"""A SIMD vector of eight float64 lanes for use inside kernels. LLVM maps it to the processor's vector registers.

Arrays must be C-contiguous, and are indexed as if they were flat.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import models, register_model

from bnet.kernels.compiling import element_pointer, intrinsic

WIDTH = 8
_LLVM_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)


class _VectorType(types.Type):  # type: ignore[misc]
    """The type that numba gives to a vector."""


_VECTOR = _VectorType("lanes")
register_model(_VectorType)(lambda manager, numba_type: models.PrimitiveModel(manager, numba_type, _LLVM_VECTOR))


def _vector_pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    pointer = element_pointer(context, builder, signature, arguments)
    return builder.bitcast(pointer, _LLVM_VECTOR.as_pointer())


@intrinsic
def zeros(typing_context: Any) -> Any:
    """Return a vector of zeros."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return ir.Constant(_LLVM_VECTOR, None)

    return _VECTOR(), generate


@intrinsic
def load(typing_context: Any, array: Any, index: Any) -> Any:
    """Return `array.flat[index : index + WIDTH]` as a vector."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_vector_pointer(context, builder, signature, arguments), align=8)

    return _VECTOR(array, types.int64), generate


@intrinsic
def entry(typing_context: Any, array: Any, index: Any) -> Any:
    """Return `array.flat[index]`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(element_pointer(context, builder, signature, arguments))

    return types.float64(array, types.int64), generate


@intrinsic
def set_entry(typing_context: Any, array: Any, index: Any, value: Any) -> Any:
    """Write a number to `array.flat[index]`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], element_pointer(context, builder, signature, arguments))

    return types.none(array, types.int64, types.float64), generate


@intrinsic
def store(typing_context: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write a vector to `array.flat[index : index + WIDTH]`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _vector_pointer(context, builder, signature, arguments), align=8)

    return types.none(array, types.int64, _VECTOR), generate


@intrinsic
def add_product(typing_context: Any, total: Any, vector: Any, scalar: Any) -> Any:
    """Return the vector `total + vector * scalar`, by a fused multiply-add if the processor has one."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        total, vector, scalar = arguments
        int32 = ir.IntType(32)
        in_first_lane = builder.insert_element(ir.Constant(_LLVM_VECTOR, None), scalar, int32(0))
        first_lane_everywhere = ir.Constant(ir.VectorType(int32, WIDTH), None)
        broadcast = builder.shuffle_vector(in_first_lane, in_first_lane, first_lane_everywhere)
        product = builder.fmul(vector, broadcast, flags=["contract"])
        return builder.fadd(total, product, flags=["contract"])

    return _VECTOR(_VECTOR, _VECTOR, types.float64), generate


@intrinsic
def add_squares(typing_context: Any, total: Any, vector: Any) -> Any:
    """Return the vector `total + vector * vector`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        total, vector = arguments
        return builder.fadd(total, builder.fmul(vector, vector, flags=["contract"]), flags=["contract"])

    return _VECTOR(_VECTOR, _VECTOR), generate
