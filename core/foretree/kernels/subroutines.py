"""Compiling a kernel that only other kernels call, without the work that numba would waste on it.

numba treats every function as one that Python may call. It wraps it, optimises it and makes machine
code of it, and then does the last two again inside each caller, and inside that caller's callers.
Leaving all of that to the outermost kernel halves the time to compile.
"""

from collections.abc import Callable
from typing import Any

from numba.core import types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.registry import CPUDispatcher


class Subroutine(CPUDispatcher):
    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        options = options | {"no_cpython_wrapper": True}
        super().__init__(function, targetoptions=options, pipeline_class=_Compiler)

    def get_call_template(self, args: Any, kws: Any) -> Any:
        """numba would compile one more copy for each constant that is passed."""
        return super().get_call_template(tuple(map(types.unliteral, args)), kws)


class _Compiler(Compiler):
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _LinkedCode(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)


class _LinkedCode(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        self._shared_module = self._final_module.clone()
        # Callers link the copy. LLVM makes no machine code for what is available externally.
        for module, linkage in (
            (self._shared_module, "linkonce_odr"),
            (self._final_module, "available_externally"),
        ):
            for function in module.functions:
                if not function.is_declaration:
                    function.linkage = linkage
