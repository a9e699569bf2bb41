"""Turning what a kernel returns into Python objects, without running any Python code.

Numba runs some, to look up classes and to make named tuples, and does not check it for errors. Ctrl-C during a kernel
raises KeyboardInterrupt in the first Python code after it, which would then crash the interpreter.
"""

from typing import Any

from numba import types
from numba.core import pythonapi


class SignalSafeAPI(pythonapi.PythonAPI):  # type: ignore[misc]
    """Numba's emitter of calls to Python's C API, which here takes classes from the compiled function's constants."""

    _constants: Any = None

    def from_native_value(self, numba_type: Any, value: Any, env_manager: Any = None) -> Any:
        """Emit the making of a Python object from a value."""
        self._constants = env_manager
        try:
            if not isinstance(numba_type, types.BaseNamedTuple):
                return super().from_native_value(numba_type, value, env_manager)
            items = super().from_native_value(types.Tuple.from_types(numba_type.types), value, env_manager)
            new, named_tuple_class = (
                _constant(env_manager, each) for each in (tuple.__new__, numba_type.instance_class)
            )
            named_tuple = self.call_function_objargs(new, (named_tuple_class, items))
            self.decref(items)
            return named_tuple
        finally:
            self._constants = None

    def serialize_object(self, python_object: Any) -> Any:
        """Emit what `unserialize` takes to give an object. While a value is made, that is the object itself."""
        if self._constants is None:
            return super().serialize_object(python_object)
        return _constant(self._constants, python_object)

    def unserialize(self, pointer: Any) -> Any:
        """Emit a new reference to the object that `serialize_object` was given."""
        if self._constants is None:
            return super().unserialize(pointer)
        self.incref(pointer)
        return pointer


def _constant(env_manager: Any, python_object: Any) -> Any:
    """Emit a borrowed reference to an object, which is cached with the function's machine code."""
    return env_manager.read_const(env_manager.add_const(python_object))
