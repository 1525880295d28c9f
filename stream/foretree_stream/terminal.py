"""What commands print: results on stdout, progress on stderr. Users' text always stays text."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from rich.console import Console
    from rich.table import Table

json_flag = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def printable(text: object) -> str:
    """Spell out the characters that a terminal would obey instead of showing."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in str(text))


def file_names(paths: Sequence[str]) -> str:
    """For the title of a report: the first few, without their folders."""
    names = ["standard input" if path == "-" else printable(Path(path).name) for path in paths]
    return ", ".join(names[:3]) + (f" and {len(names) - 3:,} more" if names[3:] else "")


def console(stderr: bool = False) -> "Console":
    """A console that reads no markup, and wraps no lines in a pipe or a file."""
    from rich.console import Console

    width = None if (sys.stderr if stderr else sys.stdout).isatty() else 100_000
    return Console(stderr=stderr, width=width, markup=False, emoji=False, highlight=False)


def table(
    columns: Sequence[str], rows: Iterable[Sequence[object]], title: str | None = None
) -> "Table":
    """Numbers get thousands separators or three decimals. Columns of figures align right."""
    from rich import box
    from rich.table import Table
    from rich.text import Text

    rows = list(rows)
    heading = Text(printable(title), style="bold") if title else None
    result = Table(
        title=heading, title_justify="left", box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False
    )
    for position, name in enumerate(columns):
        figures = any(isinstance(row[position], int | float) for row in rows)
        justify: Any = "right" if figures else "left"
        result.add_column(Text(printable(name)), justify=justify, overflow="fold")
    for row in rows:
        result.add_row(*(Text(_cell(value)) for value in row))
    return result


def print_table(
    columns: Sequence[str], rows: Iterable[Sequence[object]], title: str | None = None
) -> None:
    console().print(table(columns, rows, title))


def print_json(value: Any) -> None:
    """Print plain values, dataclasses or msgspec structs as one line of ASCII."""
    import msgspec

    click.echo(json.dumps(msgspec.to_builtins(value)))


@contextmanager
def progress(description: str, total: float | None = None) -> Iterator[Callable[[float], None]]:
    """Show a bar while stderr is a terminal. Yields a function that advances it."""
    from rich.markup import escape
    from rich.progress import Progress

    hidden = not sys.stderr.isatty()
    with Progress(console=console(stderr=True), transient=True, disable=hidden) as bar:
        task = bar.add_task(escape(printable(description)), total=total)
        yield lambda amount: bar.advance(task, amount)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.3f}"
    if type(value) is int:
        return f"{value:,}"
    return "" if value is None else printable(value)
