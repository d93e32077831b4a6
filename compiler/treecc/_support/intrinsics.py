"""The operations that compiled code spells differently from Python, and all uses of raw pointers.

Each is a plain function, which `register` teaches numba through its extension API.
"""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

T = TypeVar("T")

Callback = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_void_p)

# numba's int() leaves an unsigned value unsigned, and mixing the two kinds makes a float.
signed = cast("Callable[[Any], int]", np.int64)
# An unsigned index needs no check for being negative.
unsigned = cast("Callable[[Any], int]", np.uint32)


def address_of(array: NDArray[Any]) -> int:
    return array.ctypes.data


def array_at(address: int, length: int, dtype: Any) -> NDArray[Any]:
    """The array at an address, which the caller keeps alive.

    One kernel can then read any number of columns in place. Copying them into one array would
    double the table's memory: 160 MB more for a million rows of 20 columns.
    """
    memory = (ctypes.c_char * (int(length) * np.dtype(dtype).itemsize)).from_address(int(address))
    return np.frombuffer(memory, dtype)


def by_reference(fields: T) -> T:
    """A named tuple's fields, readable by name until the calling function returns.

    numba passes a tuple field by field, seven words for each array, and counts references to
    each. This passes one address and counts none; without it, deep trees take five times as long.
    A field is reloaded after every store, so hot loops take theirs into local names first.
    """
    return fields


def prefetch(address: int) -> None:
    """Start loading an address into the cache. Without it, a million rows take a quarter longer."""


def lowest_bit(word: int) -> int:
    return int(word & -word).bit_length() - 1


def call_back(function: int, argument: int) -> float:
    """Call the `Callback` at an address, so that one cached kernel serves every user's function."""
    return float(Callback(int(function))(int(argument)))


def register() -> None:
    _register_instructions()
    _register_references(_register_arrays())


def _register_instructions() -> None:
    from llvmlite import ir
    from numba import types
    from numba.extending import lower_builtin, type_callable

    word, flag, pointer = ir.IntType(64), ir.IntType(32), ir.IntType(8).as_pointer()

    def lower_lowest_bit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], ir.IntType(1)(1))

    def lower_prefetch(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        shape = ir.FunctionType(ir.VoidType(), [pointer, flag, flag, flag])
        hint = builder.module.declare_intrinsic("llvm.prefetch", [pointer], shape)
        builder.call(hint, [builder.inttoptr(args[0], pointer), flag(0), flag(3), flag(1)])
        return context.get_dummy_value()

    def lower_call_back(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        shape = ir.FunctionType(ir.DoubleType(), [word])
        return builder.call(builder.inttoptr(args[0], shape.as_pointer()), [args[1]])

    instructions: list[tuple[Any, Any, Any]] = [
        (lowest_bit, lambda word: types.int64, lower_lowest_bit),
        (prefetch, lambda address: types.none, lower_prefetch),
        (call_back, lambda function, argument: types.float64, lower_call_back),
    ]
    for function, typer, lowering in instructions:
        type_callable(function)(lambda context, typer=typer: typer)
        lower_builtin(function, types.VarArg(types.Integer))(lowering)


def _register_arrays() -> Any:
    """Returns the type of the arrays that `array_at` and `by_reference` give."""
    from numba import carray, types
    from numba.extending import (
        intrinsic,
        lower_builtin,
        models,
        overload,
        register_model,
        type_callable,
    )

    class BorrowedArray(types.Array):  # type: ignore[misc]
        """An array that outlives its uses, so that neither it nor its slices count references."""

        def __init__(self, array: Any) -> None:
            name = f"borrowed {array.name}"
            super().__init__(array.dtype, array.ndim, array.layout, not array.mutable, name)

        def copy(self, *args: Any, **kwargs: Any) -> Any:
            return BorrowedArray(super().copy(*args, **kwargs))

    @register_model(BorrowedArray)
    class BorrowedArrayModel(models.ArrayModel):  # type: ignore[misc]
        def traverse(self, builder: Any) -> list[Any]:
            return []  # the members whose references are counted

    def lower_address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        array = context.make_helper(builder, signature.args[0], args[0])
        return builder.ptrtoint(array.data, context.get_value_type(types.int64))

    def lower_pointer(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.inttoptr(args[0], context.get_value_type(types.voidptr))

    def lower_borrow(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return args[0]

    as_pointer = intrinsic(lambda context, address: (types.voidptr(address), lower_pointer))
    borrow = intrinsic(lambda context, array: (BorrowedArray(array)(array), lower_borrow))

    def compiled_array_at(address: Any, length: Any, dtype: Any) -> Any:
        return borrow(carray(as_pointer(address), length, dtype))

    type_callable(address_of)(lambda context: lambda array: types.int64)
    lower_builtin(address_of, types.Array)(lower_address)
    overload(array_at, strict=False)(lambda address, length, dtype: compiled_array_at)
    return BorrowedArray


def _register_references(borrowed: Any) -> None:
    from numba import types
    from numba.core import cgutils
    from numba.core.typing.templates import AttributeTemplate
    from numba.extending import (
        infer_getattr,
        lower_builtin,
        lower_getattr_generic,
        models,
        register_model,
        type_callable,
    )

    class TuplePointer(types.Type):  # type: ignore[misc]
        def __init__(self, fields: Any) -> None:
            self.dtype = fields
            super().__init__(f"&{fields.name}")

    @register_model(TuplePointer)
    class TuplePointerModel(models.PrimitiveModel):  # type: ignore[misc]
        def __init__(self, manager: Any, reference: Any) -> None:
            address = manager.lookup(reference.dtype).get_value_type().as_pointer()
            super().__init__(manager, reference, address)

    @infer_getattr
    class TuplePointerFields(AttributeTemplate):  # type: ignore[misc]
        key = TuplePointer

        def generic_resolve(self, reference: Any, name: str) -> Any:
            field = reference.dtype[reference.dtype.fields.index(name)]
            return borrowed(field) if isinstance(field, types.Array) else field

    def lower_field(context: Any, builder: Any, reference: Any, address: Any, name: str) -> Any:
        place = reference.dtype.fields.index(name)
        return builder.load(cgutils.gep_inbounds(builder, address, 0, place))

    def lower_by_reference(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return cgutils.alloca_once_value(builder, args[0])

    lower_getattr_generic(TuplePointer)(lower_field)
    type_callable(by_reference)(lambda context: lambda fields: TuplePointer(fields))
    lower_builtin(by_reference, types.BaseNamedTuple)(lower_by_reference)
