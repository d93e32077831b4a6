"""Teaching numba to call plain functions from kernels.

numba's own `register_jitable` optimises a function and makes machine code for it, and does both
again in each caller up the chain, which is a third of the grower's time to compile. Here a
subroutine stays unoptimised LLVM until a kernel links it in.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, cached_property
from typing import Any

from numba import types
from numba.core import compiler
from numba.core.imputils import lower_builtin
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, infer_global

# Passes for array expressions, closures and `with`, which no kernel has.
_NEEDLESS_PASSES = {"InlineClosureLikes", "NopythonRewrites", "WithLifting"}


class _Flags(compiler.Flags):  # type: ignore[misc]
    """numba compares its flags at every lookup of an overload, rebuilding them each time."""

    @cached_property
    def _settled(self) -> tuple[Any, int]:
        return self.values(), super().__hash__()

    def __hash__(self) -> int:
        return self._settled[1]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Flags) and self._settled == other._settled


class _Pipeline(compiler.Compiler):  # type: ignore[misc]
    def define_pipelines(self) -> list[Any]:
        (manager,) = super().define_pipelines()
        manager.passes = [s for s in manager.passes if s[0].__name__ not in _NEEDLESS_PASSES]
        manager.finalize()
        return [manager]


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
    flags = _Flags()
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
    flags.nrt, flags.error_model = False, "numpy"
    library = cpu_target.target_context.codegen().create_library(function.__name__)
    # Should numba rename these steps, they run again: slower, but still right.
    library._optimize_final_module = lambda: None
    library._finalize_final_module = lambda: setattr(library, "_finalized", True)
    typing, target = cpu_target.typing_context, cpu_target.target_context
    return compiler.compile_extra(
        typing, target, function, arguments, None, flags, {}, library, _Pipeline
    )
