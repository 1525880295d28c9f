import re
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import click

from foretree.answering.requests import Request, Shelf, rank_request, shelf_request
from foretree.errors import InputError
from foretree.limits import MAX_K
from foretree_stream.cli.answers import items_argument, items_option, show_answer
from foretree_stream.cli.options import typed
from foretree_stream.cli.services import service_options, state_or_service, timeout_option
from foretree_stream.cli.states import is_typed
from foretree_stream.terminal import json_flag

if TYPE_CHECKING:
    from foretree_stream.client.futures import FutureClient

SHELF_FLAGS = "k", "shelf", "where", "boost", "pin", "distinct", "exclude", "explain"
CONDITION = re.compile(r"([^<>=!]+)(<=|>=|!=|<|>|==?)(.*)")
OPERATORS = {"<": "lt", "<=": "le", ">": "gt", ">=": "ge", "!=": "not"}
NOTES = {
    "popular": "Only pins, categories and trends filled this shelf.",
    "none": "Nothing is known of this trail or visitor, so the given order stands.",
}


class JsonObject(click.ParamType):
    name = "JSON"

    def convert(self, value: Any, param: Any, ctx: Any) -> dict[str, Any]:
        if not isinstance(parsed := typed(value), dict):
            self.fail(f"{value!r} is not a JSON object")
        return parsed

    def split_envvar_value(self, rv: str) -> list[str]:
        return rv.splitlines()


class Conditions(JsonObject):
    name = "NAME=VALUE|JSON"

    def convert(self, value: Any, param: Any, ctx: Any) -> dict[str, Any]:
        if value.lstrip().startswith("{"):
            return super().convert(value, param, ctx)
        if not (found := CONDITION.fullmatch(value)):
            self.fail(f"write {value!r} like category=Camping or 'price<50', or as a JSON object")
        name, sign, operand = map(str.strip, found.groups())
        return {name: {OPERATORS[sign]: typed(operand)} if sign in OPERATORS else typed(operand)}


@click.command()
@items_argument
@state_or_service
@service_options
@click.option(
    "--shelf", type=click.Choice(get_args(Shelf)), default="next", help="What to rank by."
)
@click.option("-k", type=click.IntRange(1, MAX_K), default=10, help="How many to offer.")
@click.option("--visitor", metavar="ID", help="Use this visitor's history.")
@click.option(
    "--where",
    type=Conditions(),
    multiple=True,
    help="Offer only items with this attribute, such as category=Camping or 'price<50'.",
)
@click.option(
    "--boost",
    type=JsonObject(),
    multiple=True,
    help="""Multiply some scores: '{"where": {"brand": "Ridge"}, "by": 1.5}'.""",
)
@items_option("--pin", "Put this item first.")
@items_option("--exclude", "Never offer this item.")
@click.option("--distinct", metavar="NAME", help="At most one item for each value of it.")
@items_option("--rank", "Fill no shelf, but put these items in order.")
@click.option("--explain", is_flag=True, help="With --state, show the evidence behind each item.")
@timeout_option
@json_flag
def recommend(
    state: Path | None, client: "FutureClient", explain: bool, as_json: bool, **fields: Any
) -> None:
    """Fill a shelf for a visitor who has seen the ITEMs, from a state directory or a service.

    Prints a score and an item on each line, best first.
    """
    request = _request(**fields)
    if not state:
        if explain:
            raise click.UsageError("--explain needs --state. A service has POST /v1/explain.")
        (reply,) = client.ask_all([request])
        show_answer(reply, reply.source, as_json, reply.partial, NOTES)
        return
    from foretree.model import Model

    model = Model.load(state)
    (answer,) = model.engine.answer([request])
    if answer.error:
        raise InputError(answer.error)
    shown = model.explain_request(request) if explain else answer.predictions
    show_answer(shown, answer.source, as_json, notes=NOTES)


def _request(
    items: tuple[str, ...], rank: tuple[str, ...], where: tuple[dict[str, Any], ...], **fields: Any
) -> Request:
    if not rank:
        return shelf_request(items, where=_all_of(where), **fields)
    for name in filter(is_typed, SHELF_FLAGS):
        raise click.UsageError(f"--rank orders every item that it is given, so not with `{name}`.")
    return rank_request(rank, items, fields["visitor"])


def _all_of(filters: tuple[dict[str, Any], ...]) -> dict[str, Any] | None:
    """`price>10` and `price<50` make a range. Two values for one attribute are a mistake."""
    merged: dict[str, Any] = {}
    for name, test in (pair for where in filters for pair in where.items()):
        if name not in merged:
            merged[name] = test
        elif type(old := merged[name]) is type(test) is dict and old.keys().isdisjoint(test):
            merged[name] = old | test
        else:
            raise click.UsageError(
                f"--where tests {name} twice. For any of several values, write a list: "
                f"""'{name}=["a", "b"]'"""
            )
    return merged or None
