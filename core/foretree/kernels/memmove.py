"""C's `memmove` for kernels. numba's own slice assignment copies through a temporary array."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from foretree.kernels.jit import operation


@operation
def memmove(_: Any, array: Any, target: Any, source: Any, count: Any) -> Any:
    """Move elements within one contiguous array."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        to, start = (builder.gep(data, [position]) for position in arguments[1:3])
        cgutils.raw_memmove(builder, to, start, arguments[3], array.dtype.bitwidth // 8)

    return types.void(array, types.intp, types.intp, types.intp), emit
