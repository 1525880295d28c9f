"""A hint to the processor, which numba does not offer."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core.cgutils import int32_t, voidptr_t

from foretree.kernels.jit import operation

FOR_READING, KEEP_NEAR, AS_DATA = 0, 3, 1


@operation
def prefetch(_: Any, array: types.Array) -> Any:
    """Start loading the array's beginning into the cache, and do not wait."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        start = context.make_array(array)(context, builder, arguments[0]).data
        kind = ir.FunctionType(ir.VoidType(), [voidptr_t, int32_t, int32_t, int32_t])
        function = builder.module.declare_intrinsic("llvm.prefetch", [voidptr_t], kind)
        hints = map(int32_t, (FOR_READING, KEEP_NEAR, AS_DATA))
        builder.call(function, [builder.bitcast(start, voidptr_t), *hints])

    return types.void(array), emit
