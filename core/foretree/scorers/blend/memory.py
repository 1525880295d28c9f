"""What kernels need to share memory between threads, and numba does not offer."""

from typing import Any

import numba
import numpy as np
from numba import types
from numba.core.registry import cpu_target
from numba.extending import intrinsic
from numpy.typing import NDArray

from foretree.kernels.jit import kernel
from foretree.store.tree import Forest, empty_tree

Trees = NDArray[np.int64]
"""A forest, with a row of raw addresses for each tree. It is valid while the forest lives.

Taking a tree from the forest itself counts a reference to each of its arrays. That costs as much
as reading several sessions, and makes threads wait for each other.
"""

TREE = numba.typeof(empty_tree())
TREE_WORDS = (
    cpu_target.target_context.get_abi_sizeof(cpu_target.target_context.get_value_type(TREE)) // 8
)


def _operation(typer: Any) -> Any:
    return intrinsic(typer)


@_operation
def fence(_: Any) -> Any:
    """A thread that sees a write after its writer's fence sees, past its own, those before."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.fence("acq_rel")

    return types.void(), emit


@_operation
def fetch_and_add(_: Any, counter: Any, amount: Any) -> Any:
    """Add to `counter[0]` in one step, and return what it was."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = context.make_array(counter)(context, builder, values[0]).data
        return builder.atomic_rmw("add", address, values[1], "monotonic")

    return types.int64(counter, types.int64), emit


@_operation
def tree_at(_: Any, trees: Any, shard: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        tree = builder.load(_row_address(context, builder, trees, *values))
        if context.enable_nrt:
            context.nrt.incref(builder, TREE, tree)
        return tree

    return TREE(trees, types.int64), emit


@_operation
def _put_tree(_: Any, trees: Any, shard: Any, tree: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _row_address(context, builder, trees, *values[:2]))

    return types.void(trees, types.int64, TREE), emit


def _row_address(context: Any, builder: Any, kind: Any, trees: Any, shard: Any) -> Any:
    first = context.make_array(kind)(context, builder, trees).data
    return builder.gep(builder.bitcast(first, context.get_value_type(TREE).as_pointer()), [shard])


@kernel
def trees_of(forest: Forest) -> Trees:
    trees = np.empty((len(forest), TREE_WORDS), np.int64)
    for shard, tree in enumerate(forest):
        _put_tree(trees, shard, tree)
    return trees
