"""A hint to the processor, which numba does not offer."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core.cgutils import int32_t, voidptr_t
from numba.extending import intrinsic

FOR_READING, KEEP_NEAR, AS_DATA = 0, 3, 1


def _prefetch(_: Any, array: types.Array) -> Any:
    def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        start = context.make_array(array)(context, builder, arguments[0]).data
        kind = ir.FunctionType(ir.VoidType(), [voidptr_t, int32_t, int32_t, int32_t])
        function = builder.module.declare_intrinsic("llvm.prefetch", [voidptr_t], kind)
        hints = map(int32_t, (FOR_READING, KEEP_NEAR, AS_DATA))
        builder.call(function, [builder.bitcast(start, voidptr_t), *hints])

    return types.void(array), emit


prefetch: Any = intrinsic(_prefetch)
"""`prefetch(array)` starts loading the array's beginning into the cache, and does not wait."""
