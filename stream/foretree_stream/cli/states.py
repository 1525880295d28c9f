"""Changing the model in a state directory, with no service running."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from foretree.errors import InputError

if TYPE_CHECKING:
    from foretree.model import Model


def is_set(name: str) -> bool:
    """Whether the user chose this option, by flag, variable or file."""
    return click.get_current_context().get_parameter_source(name) is not ParameterSource.DEFAULT


def is_typed(name: str) -> bool:
    """Whether this option is on the command line."""
    return click.get_current_context().get_parameter_source(name) is ParameterSource.COMMANDLINE


@contextmanager
def editing(state: Path, shards: int = 1, **changes: Any) -> Iterator["Model"]:
    """The model in `state`, or a new one. It is saved if the block ends without an error.

    The lock spans both reading and writing, so two commands cannot undo each other's work.
    """
    from foretree.model import Model
    from foretree.snapshots.directory import StateDirectory
    from foretree_stream.log.local import LocalLog

    with StateDirectory(state).lock() as directory, ExitStack() as after_saving:
        exists = directory.shard_names()
        model = Model.load(state, **changes) if exists else Model(shards=shards, **changes)
        if LocalLog.exists(state):
            from foretree_stream.service.standalone import log_applied

            after_saving.enter_context(log_applied(model, directory))
        yield model
        with model.store.writing:
            directory.replace(model.store, model.profile(), model.catalogue)


def require_snapshot(state: Path) -> None:
    """`editing` would make a new model, so a mistyped directory would pass for success."""
    from foretree.snapshots.directory import StateDirectory
    from foretree_stream.log.local import LocalLog

    if not (LocalLog.exists(state) or StateDirectory(state).shard_names()):
        raise InputError(f"there is no snapshot in {state}")
