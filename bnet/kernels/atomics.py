"""Sequentially consistent atomic operations on the elements of an int64 array, for use inside kernels."""

from typing import Any

from numba import types

from bnet.kernels.compiling import element_pointer, intrinsic


@intrinsic
def load(typing_context: Any, array: Any, index: Any) -> Any:
    """Return `array[index]`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = element_pointer(context, builder, signature, arguments)
        return builder.load_atomic(pointer, "seq_cst", align=8)

    return types.int64(array, types.int64), generate


@intrinsic
def fetch_and_add(typing_context: Any, array: Any, index: Any, amount: Any) -> Any:
    """Add `amount` to `array[index]`, and return the value that it had before."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = element_pointer(context, builder, signature, arguments)
        return builder.atomic_rmw("add", pointer, arguments[2], "seq_cst")

    return types.int64(array, types.int64, types.int64), generate


@intrinsic
def compare_and_swap(typing_context: Any, array: Any, index: Any, old: Any, new: Any) -> Any:
    """Set `array[index]` to `new` if it equals `old`, and return whether it did."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = element_pointer(context, builder, signature, arguments)
        value_and_success = builder.cmpxchg(pointer, arguments[2], arguments[3], "seq_cst")
        return builder.extract_value(value_and_success, 1)

    return types.boolean(array, types.int64, types.int64, types.int64), generate
