"""Operations that need one implementation in Python and another in compiled code.

They include all uses of raw pointers. Each is a plain function here, and `register` gives numba
the compiled one. `BorrowedArray` and `TuplePointer` build on classes that numba does not promise
to keep, which is why pyproject.toml has an upper bound on its version.
"""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from functools import wraps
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
    """Return the memory address of an array's first item."""
    return array.ctypes.data


def array_at(address: int, length: int, dtype: Any) -> NDArray[Any]:
    """Return a view of the `length` items at an address. The caller keeps that memory alive.

    One kernel can then read any number of columns in place. Copying them into one array would
    double the table's memory: 160 MB more for a million rows of 20 columns.
    """
    memory = (ctypes.c_char * (int(length) * np.dtype(dtype).itemsize)).from_address(int(address))
    return np.frombuffer(memory, dtype)


def by_reference(fields: T) -> T:
    """Return a pointer to a named tuple, whose fields read as usual. In Python, return the tuple.

    The pointer is valid until the calling function returns. numba passes a tuple field by field,
    seven words for each array, and counts references to each. A pointer is one word and counts
    none; without it, deep trees take five times as long. A field is loaded again after every
    write to memory, so hot loops copy the fields that they need to local names first.
    """
    return fields


def prefetch(address: int) -> None:
    """Ask the processor to start loading an address into its cache. In Python, do nothing."""


def optimise_for_size() -> None:
    """Keep LLVM from unrolling the calling function's loops. In Python, do nothing.

    Where loops are short or seldom run, unrolling gains nothing, and doubles the time to compile.
    """


def lowest_bit(word: int) -> int:
    """Return the position of the lowest bit that is set in `word`, which must not be 0."""
    return int(word & -word).bit_length() - 1


def call_back(function: int, argument: int) -> float:
    """Call the `Callback` at the address `function`, and return its result.

    As the address is only a number, one cached kernel serves every user's function.
    """
    return float(Callback(int(function))(int(argument)))


def register() -> None:
    """Give numba the compiled implementation of each function above."""
    _register_instructions()
    borrowed_array = _register_arrays()
    _register_references(borrowed_array)


def register_function(function: Callable[..., Any], dispatcher: Any) -> None:
    """Make compiled calls of `function` go to `dispatcher`, which compiles it once for given types.

    Called directly, a dispatcher compiles a variant for each constant argument. Through
    `register_jitable`, it compiles one for each caller's options.
    """
    from numba import typeof, types
    from numba.extending import lower_builtin, type_callable

    def typer_in(context: Any) -> Callable[..., Any]:
        @wraps(function)  # numba binds the arguments by this signature
        def type_call(*args: Any) -> Any:
            return typeof(dispatcher).get_call_type(context, tuple(map(types.unliteral, args)), {})

        return type_call

    def lower_call(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return context.get_function(typeof(dispatcher), signature)(builder, args)

    type_callable(function)(typer_in)
    lower_builtin(function, types.VarArg(types.Any))(lower_call)


def _register_instructions() -> None:
    """Register the functions that compile to one LLVM instruction or attribute."""
    from llvmlite import ir
    from numba import types
    from numba.extending import lower_builtin, type_callable

    int64, int32, pointer = ir.IntType(64), ir.IntType(32), ir.IntType(8).as_pointer()

    def lower_lowest_bit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        is_never_zero = ir.IntType(1)(1)
        return builder.cttz(args[0], is_never_zero)

    def lower_prefetch(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        function_type = ir.FunctionType(ir.VoidType(), [pointer, int32, int32, int32])
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer], function_type)
        for_reading, into_every_level, as_data = int32(0), int32(3), int32(1)
        address = builder.inttoptr(args[0], pointer)
        builder.call(function, [address, for_reading, into_every_level, as_data])
        return context.get_dummy_value()

    def lower_optimise_for_size(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.function.attributes.add("optsize")
        return context.get_dummy_value()

    def lower_call_back(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        function_type = ir.FunctionType(ir.DoubleType(), [int64])
        return builder.call(builder.inttoptr(args[0], function_type.as_pointer()), [args[1]])

    instructions: list[tuple[Any, Any, Any]] = [
        (lowest_bit, lambda word: types.int64, lower_lowest_bit),
        (prefetch, lambda address: types.none, lower_prefetch),
        (optimise_for_size, lambda: types.none, lower_optimise_for_size),
        (call_back, lambda function, argument: types.float64, lower_call_back),
    ]
    for function, typer, lowering in instructions:
        type_callable(function)(lambda context, typer=typer: typer)
        lower_builtin(function, types.VarArg(types.Integer))(lowering)


def _register_arrays() -> Any:
    """Register `address_of` and `array_at`. Return the numba type of the latter's arrays."""
    from numba import types
    from numba.core import cgutils
    from numba.extending import lower_builtin, models, register_model, type_callable

    class BorrowedArray(types.Array):  # type: ignore[misc]
        """An array that something else keeps alive, so it and its slices count no references."""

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

    def type_array_at(address: Any, length: Any, dtype: Any) -> Any:
        return BorrowedArray(types.Array(dtype.dtype, 1, "C"))

    def lower_array_at(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        fields = context.get_value_type(signature.return_type)
        slot = cgutils.alloca_once_value(builder, fields(None))  # with every field zero
        array = context.make_helper(builder, signature.return_type, ref=slot)
        length = context.cast(builder, args[1], signature.args[1], types.intp)
        item_size = context.get_constant(types.intp, signature.return_type.dtype.bitwidth // 8)
        array.data = builder.inttoptr(args[0], array.data.type)
        array.nitems, array.shape = length, cgutils.pack_array(builder, [length])
        array.itemsize, array.strides = item_size, cgutils.pack_array(builder, [item_size])
        return builder.load(slot)

    type_callable(address_of)(lambda context: lambda array: types.int64)
    lower_builtin(address_of, types.Array)(lower_address)
    type_callable(array_at)(lambda context: type_array_at)
    lower_builtin(array_at, types.Integer, types.Integer, types.NumberClass)(lower_array_at)
    return BorrowedArray


def _register_references(borrowed_array: Any) -> None:
    """Register `by_reference`, and the reading of a field through the pointer that it returns."""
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
        """The type of a pointer to a named tuple on the stack."""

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
        """Tells numba the type of each field."""

        key = TuplePointer

        def generic_resolve(self, reference: Any, name: str) -> Any:
            field = reference.dtype[reference.dtype.fields.index(name)]
            return borrowed_array(field) if isinstance(field, types.Array) else field

    def lower_field(context: Any, builder: Any, reference: Any, address: Any, name: str) -> Any:
        place = reference.dtype.fields.index(name)
        return builder.load(cgutils.gep_inbounds(builder, address, 0, place))

    def lower_by_reference(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return cgutils.alloca_once_value(builder, args[0])

    lower_getattr_generic(TuplePointer)(lower_field)
    type_callable(by_reference)(lambda context: lambda fields: TuplePointer(fields))
    lower_builtin(by_reference, types.BaseNamedTuple)(lower_by_reference)
