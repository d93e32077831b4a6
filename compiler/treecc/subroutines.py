"""Teaching numba to call plain functions from kernels.

numba's own `register_jitable` optimises a function and makes machine code for it, and does both
again in each caller up the chain, which is a third of the grower's time to compile. Here a
subroutine stays unoptimised LLVM until a kernel links it in.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

from numba import types
from numba.core import compiler
from numba.core.imputils import lower_builtin
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, infer_global


def register(function: Callable[..., Any]) -> None:
    @cache
    def compiled_for(arguments: tuple[Any, ...]) -> Any:
        return _compile(function, arguments)

    @infer_global(function)
    class Call(AbstractTemplate):  # type: ignore[misc]
        def generic(self, arguments: tuple[Any, ...], keywords: Any) -> Any:
            return compiled_for(tuple(map(types.unliteral, arguments))).signature

    def call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        compiled = compiled_for(signature.args)
        context.add_linking_libs([compiled.library])
        return context.call_internal(builder, compiled.fndesc, signature, values)

    lower_builtin(function, types.VarArg(types.Any))(call)


def _compile(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    flags = compiler.Flags()
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
    flags.nrt, flags.error_model = False, "numpy"
    library = cpu_target.target_context.codegen().create_library(function.__name__)
    # Should numba rename these steps, they run again: slower, but still right.
    library._optimize_final_module = lambda: None
    library._finalize_final_module = lambda: setattr(library, "_finalized", True)
    typing, target = cpu_target.typing_context, cpu_target.target_context
    return compiler.compile_extra(typing, target, function, arguments, None, flags, {}, library)
