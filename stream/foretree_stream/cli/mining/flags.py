"""The flags of both commands."""

from contextlib import suppress
from decimal import Decimal
from pathlib import Path
from typing import Any

import click

from foretree.mining.queries import DEFAULT_LIMIT
from foretree_stream.cli.inputs import reads_files
from foretree_stream.cli.options import flags
from foretree_stream.cli.states import is_typed
from foretree_stream.terminal import json_flag


class Support(click.ParamType):
    name = "COUNT|SHARE"

    def convert(self, value: Any, param: Any, ctx: Any) -> float:
        text = str(value).strip()
        if text.isdecimal() and 0 < float(text) < 2**31:
            return int(text)
        with suppress(ArithmeticError):
            share = Decimal(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
            if 0 < share <= 1:
                return float(share)
        raise click.BadParameter(f"{value!r} is no count, such as 50, or share, such as 0.02 or 2%")


POSITIVE = click.IntRange(min=1)

search_flags = flags(
    click.option(
        "--min-support",
        type=Support(),
        help="Sessions that must hold a result: 50, or a share such as 0.02 or 2%.",
    ),
    click.option("--max-length", type=POSITIVE, help="The most items in a result."),
    click.option("--excludes", metavar="ITEM", multiple=True, help="An item to leave out."),
)

run_flags = flags(
    click.option(
        "--limit", type=POSITIVE, default=DEFAULT_LIMIT, help="Fail past this many results."
    ),
    click.option("--threads", type=POSITIVE, help="[default: one for each core]"),
    click.option(
        "--output",
        type=click.Choice(["table", "json", "csv", "spmf"]),
        default="table",
        help="How to print the results.",
    ),
    json_flag,
    click.option(
        "--state",
        type=click.Path(file_okay=False, path_type=Path),
        metavar="DIR",
        help="Mine this state directory's snapshot.",
    ),
    click.option("--service", metavar="HOST:PORT", help="Mine the service at this admin address."),
    click.option("--token", help="The service's admin token. Better set FORETREE_TOKEN."),
    reads_files(required=False),
)


def refuse_typed(names: set[str], mode: str) -> None:
    for name in filter(is_typed, sorted(names)):
        raise click.UsageError(f"--{name.replace('_', '-')} has no meaning with {mode}.")
