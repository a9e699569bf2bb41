"""A SIMD vector of eight float64 lanes for use inside kernels. LLVM maps it to the processor's vector registers.

Arrays must be C-contiguous, and are indexed as if they were flat.
"""

import functools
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
def add_products(typing_context: Any, total: Any, first: Any, second: Any) -> Any:
    """Return `total + first * second` of three vectors or of three numbers, fused if the processor can."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        total, first, second = arguments
        return builder.fadd(total, builder.fmul(first, second, flags=["contract"]), flags=["contract"])

    return total(total, total, total), generate


@intrinsic
def maximum(typing_context: Any, first: Any, second: Any) -> Any:
    """Return the greater of two vectors in each lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *arguments), *arguments)

    return _VECTOR(_VECTOR, _VECTOR), generate


@intrinsic
def sum_of(typing_context: Any, vector: Any) -> Any:
    """Return the sum of a vector's lanes."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        terms = [builder.extract_element(arguments[0], ir.IntType(32)(lane)) for lane in range(WIDTH)]
        return functools.reduce(builder.fadd, terms)

    return types.float64(_VECTOR), generate


@intrinsic
def power_of_two(typing_context: Any, exponent: Any) -> Any:
    """Return `2.0**exponent` for a whole number from -1022 to 1023, by writing the bits of the float."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        (exponent,) = arguments
        biased = builder.add(exponent, exponent.type(1023))
        return builder.bitcast(builder.shl(biased, exponent.type(52)), ir.DoubleType())

    return types.float64(types.int64), generate
