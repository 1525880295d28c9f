import time
from pathlib import Path
from typing import TYPE_CHECKING

import click

from foretree.errors import InputError
from foretree_stream.cli.names import expand
from foretree_stream.cli.services import service_options, state_or_service, timeout_option
from foretree_stream.cli.states import editing, require_snapshot
from foretree_stream.terminal import json_flag, print_json

if TYPE_CHECKING:
    from foretree_stream.client.futures import FutureClient


@click.command()
@click.argument("ids", metavar="VISITOR...", nargs=-1, required=True, callback=expand)
@service_options
@state_or_service
@click.option(
    "--user", is_flag=True, help="The ids are accounts: erase each visitor that was seen with them."
)
@timeout_option
@json_flag
def forget(
    ids: tuple[str, ...], client: "FutureClient", state: Path | None, user: bool, as_json: bool
) -> None:
    """Erase visitors' sessions from every replica, or from a state directory.

    A VISITOR is an id or a client's IP address. `-` reads one on each line of standard input.
    """
    if state:
        result = {"visitors": len(ids), "sessions": _erase(ids, state, user)}
        report = f"Sessions erased from {state}: {result['sessions']:,}"
    else:
        result = {"visitors": _send(ids, client, user)}
        report = (
            f"Visitors sent to {client.transport.destination} for erasure: {result['visitors']:,}"
        )
    print_json(result) if as_json else click.echo(report)


def _erase(names: tuple[str, ...], state: Path, are_users: bool) -> int:
    from foretree.records import Record, item_name
    from foretree.web.addresses import is_address, not_found, visitor_ids
    from foretree_stream.joins.local import forget_participants
    from foretree_stream.log.local import LocalLog
    from foretree_stream.service.erasures import erased_visitors

    def erasures(name: str) -> list[Record]:
        if are_users:
            return [Record(forget=name, user=name, time=now)]
        return [Record(forget=id, time=now) for id in visitor_ids(name)]

    require_snapshot(state)
    now, addresses = time.time(), [] if are_users else list(filter(is_address, names))
    with editing(state) as model:
        missed = [name for name in addresses if not any(map(model.history, visitor_ids(name)))]
        has_accounts = any(s.tables.accounts.keys.any() for s in model.store.shards.values())
        records = [each for name in names for each in erasures(item_name(name))]
        erased = model.trainer.forget(records)
        # Before the save, which drops the links that a second try would need.
        visitors = erased_visitors(model.store.shards.values(), records)
        forget_participants(state, {visitor for visitor, _ in visitors})
    if not LocalLog.exists(state) and any(shard.position for shard in model.store.shards.values()):
        click.echo(
            "This state follows a Kafka topic. To reach other replicas, and to outlast a replay "
            "of the topic, also run this with --brokers.",
            err=True,
        )
    if missed:
        raise not_found(missed)
    if are_users and not (erased or has_accounts):
        raise InputError(
            f"nothing was erased, and {state} links no visitor to any account, as when version "
            "0.1.0 wrote it: name the account's visitors instead, without --user"
        )
    return erased


def _send(names: tuple[str, ...], client: "FutureClient", are_users: bool) -> int:
    if are_users:
        sent = {user: client.forget_user(user) for user in names}
        for user in (user for user, visitors in sent.items() if visitors == 1):
            click.echo(
                "The service will erase each visitor that it has stored with the account. It got "
                f"no other id of the user {user!r}. Sessions that version 0.1.0 stored have no "
                "account: if there are any, erase them by their visitor ids.",
                err=True,
            )
        return sum(sent.values())
    client.forget_all(names).result()
    return len(names)
