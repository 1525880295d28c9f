"""A cell is one stored event: an item's id, with the action in the bits above it.

Sessions share the trie's cells, so an action cannot lie in a column beside them. A view's cell is
simply its item's id.
"""

from foretree.kernels.jit import inlined

ACTION_SHIFT = 28
ITEM_MASK = (1 << ACTION_SHIFT) - 1


@inlined
def item_of(cell: int) -> int:
    return cell & ITEM_MASK


@inlined
def action_of(cell: int) -> int:
    """A position in `records.ACTIONS`."""
    return cell >> ACTION_SHIFT
