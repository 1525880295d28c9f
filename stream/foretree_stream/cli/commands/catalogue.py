from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from foretree.errors import InputError
from foretree_stream.cli.names import expand
from foretree_stream.cli.services import service_options, state_or_service
from foretree_stream.cli.states import editing, is_typed, require_snapshot
from foretree_stream.terminal import json_flag, print_json, printable

if TYPE_CHECKING:
    from foretree.catalogue.entries import Loaded
    from foretree_stream.client.futures import FutureClient

Update = Callable[[Any], "Loaded"]
CHANGES = {
    "unavailable": {"available": False},
    "available": {"available": True},
    "remove": {"removed": True},
}


@click.command()
@click.argument("action", type=click.Choice(["load", *CHANGES]))
@click.argument("names", metavar="FILE|ITEM...", nargs=-1, required=True)
@state_or_service
@service_options
@click.option("--item", metavar="NAME", help="The FILE's column that names items as the clicks do.")
@click.option("--text", metavar="NAME", multiple=True, help="A column of text that looks numeric.")
@click.option(
    "--list",
    "lists",
    metavar="NAME",
    multiple=True,
    help="A column whose cells list strings between commas or bars.",
)
@click.option("--decimal", type=click.Choice(".,"), help="The FILE's decimal mark.")
@click.option("--encoding", help="Of a FILE with no byte order mark.  [default: utf-8]")
@json_flag
def catalogue(
    action: str,
    names: tuple[str, ...],
    state: Path | None,
    client: "FutureClient",
    as_json: bool,
    **options: Any,
) -> None:
    """Load a FILE of items and their attributes, or change what is known of some ITEMs.

    `unavailable` keeps items out of every answer, `available` lets them back in, and `remove`
    takes them out of the catalogue. `-` reads the file, or an item on each line, from standard
    input.
    """
    # A settings file that is shared with `serve` names the state that the service is using.
    target = _catalogue_of(state if is_typed("state") else None, client)
    if action == "load":
        _load(names, target, options, as_json)
        return
    items = expand(None, None, names)
    with target as update:
        loaded = update([{"item": item, **CHANGES[action]} for item in items])
    if loaded.skipped:
        raise InputError(str(loaded))
    count = f"{len(items):,} item{'s' * (len(items) > 1)}"
    report = f"Removed {count}." if action == "remove" else f"Marked {count} {action}."
    print_json({action: len(items)}) if as_json else click.echo(report)


def _load(
    paths: tuple[str, ...],
    target: AbstractContextManager[Update],
    options: dict[str, Any],
    as_json: bool,
) -> None:
    from foretree.feeds import read_catalogue
    from foretree_stream.protocol.bodies import ItemsReport

    if len(paths) > 1:
        raise click.UsageError("load takes one FILE.")
    with target as update:
        loaded = read_catalogue(paths[0], **options).load_into(update)
    if as_json:
        print_json(ItemsReport.of(loaded))
    else:
        click.echo("\n".join(map(printable, str(loaded).split("\n"))))


@contextmanager
def _catalogue_of(state: Path | None, client: "FutureClient") -> Iterator[Update]:
    from foretree_stream.log.local import LocalLog

    if state:
        require_snapshot(state)
        with editing(state) as model:
            if LocalLog.exists(state) or any(each.position for each in model.store.shards.values()):
                raise InputError(
                    f"a service has used {state}, and would replay its own catalogue over this "
                    "change: send it to the running service, with --url or --brokers"
                )
            yield model.catalogue.update
    else:
        client.transport.require_service()
        yield client.update_items
