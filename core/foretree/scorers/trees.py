"""A forest as lean kernels take it: by raw addresses, so that they count no references."""

from typing import Any

import numba
import numpy as np
from numba import types
from numba.core.registry import cpu_target
from numpy.typing import NDArray

from foretree.kernels.jit import kernel, operation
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


@operation
def tree_at(_: Any, trees: Any, shard: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        tree = builder.load(_row_address(context, builder, trees, *values))
        if context.enable_nrt:
            context.nrt.incref(builder, TREE, tree)
        return tree

    return TREE(trees, types.int64), emit


@operation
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
