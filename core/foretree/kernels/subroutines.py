"""Compiling a kernel that only other kernels call, without the work that numba would waste on it.

numba treats every function as one that Python may call. It wraps it, optimises it and makes machine
code of it, and then does the last two again inside each caller, and inside that caller's callers.
Leaving all of that to the outermost kernel saves a third of the time to compile.
"""

from collections.abc import Callable
from typing import Any

from llvmlite.binding import Linkage, ModuleRef, ValueRef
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
    """Only its callers optimise it. These hooks are not numba's public ones, so the tests run on
    its oldest and newest versions.
    """

    def _optimize_final_module(self) -> None:
        self._shared_module = self._final_module.clone()  # Callers link this copy.
        for function in _defined_in(self._shared_module):
            if function.linkage == Linkage.external:
                function.linkage = Linkage.linkonce_odr
        for function in _defined_in(self._final_module):
            function.linkage = Linkage.available_externally  # Gets no machine code.


def _defined_in(module: ModuleRef) -> list[ValueRef]:
    return [function for function in module.functions if not function.is_declaration]
