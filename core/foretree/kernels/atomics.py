"""What kernels need to share memory between threads, and numba does not offer."""

from typing import Any

from numba import types

from foretree.kernels.jit import operation


@operation
def fence(_: Any) -> Any:
    """A thread that sees a write after its writer's fence sees, past its own, those before."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.fence("acq_rel")

    return types.void(), emit


@operation
def fetch_and_add(_: Any, counter: Any, amount: Any) -> Any:
    """Add to `counter[0]` in one step, and return what it was."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = context.make_array(counter)(context, builder, values[0]).data
        return builder.atomic_rmw("add", address, values[1], "monotonic")

    return types.int64(counter, types.int64), emit
