"""The input files and reader flags that every command which reads clicks shares."""

import dataclasses
import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from functools import wraps
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from foretree.readers.names import USUAL_NAMES
from foretree.readers.options import FORMATS, Options
from foretree.readers.presets import PRESETS
from foretree_stream import terminal
from foretree_stream.cli.options import Command, flags

if TYPE_CHECKING:
    from foretree.readers.reading import Reading
    from foretree.records import Batch, Record

OTHER_ROLES = [role for role in USUAL_NAMES if role not in ("item", "session", "visitor", "time")]
PREVIEW_SESSIONS = 5
PREVIEW_ITEMS = 12

T = TypeVar("T")


def _excuse_state(context: click.Context, _option: click.Parameter, preview: bool) -> bool:
    """A preview writes nothing, so it is not refused for lack of `--state`."""
    if preview:
        context.default_map = {"state": ".", **(context.default_map or {})}
    return preview


FIELD_FLAGS = [
    click.option(
        "--preset",
        type=click.Choice(PRESETS),
        metavar="VENDOR",
        help=f"What wrote the events: {', '.join(PRESETS)}.",
    ),
    click.option("--item", metavar="NAME", help="Column or dotted field path of the item."),
    click.option("--session", metavar="NAME", help="Column of the session id, or 'none'."),
    click.option("--visitor", metavar="NAME", help="Column of the visitor id, or 'none'."),
    click.option("--time", metavar="NAME", help="Column of the event's time, or 'none'."),
    click.option(
        "--column",
        metavar="ROLE=NAME",
        multiple=True,
        help="Column of another role: " + ", ".join(OTHER_ROLES) + ".",
    ),
    click.option(
        "--time-format",
        metavar="FORMAT",
        help="day-first, month-first, spreadsheet, seconds, milliseconds or a strptime pattern.",
    ),
    click.option("--event", metavar="TYPE", multiple=True, help="Keep only events of this type."),
    click.option(
        "--action",
        metavar="[EVENT=]ACTION",
        multiple=True,
        help="view, cart or purchase: of every row, or of one event of the file (2=purchase).",
    ),
    click.option("--site", metavar="HOST", multiple=True, help="A host of your own site."),
    click.option(
        "--keep-query", metavar="NAME", multiple=True, help="A query parameter to keep, or '*'."
    ),
    click.option("--keep-fragment", is_flag=True, help="Keep the #fragment of URLs."),
    click.option(
        "--preview",
        is_flag=True,
        callback=_excuse_state,
        help="Show what is understood, and do nothing else.",
    ),
]
FILE_FLAGS = [
    click.option("--format", type=click.Choice(FORMATS), help="[default: recognised]"),
    click.option("--header/--no-header", default=None, help="Of a table.  [default: recognised]"),
    click.option("--log-pattern", metavar="FORMAT", help="The nginx log_format of a text log."),
    click.option("--encoding", help="Of files with no byte order mark.  [default: utf-8]"),
]


@dataclasses.dataclass(frozen=True)
class Inputs:
    """Each method reads the files once, with a progress bar, and then reports on stderr."""

    paths: tuple[str, ...]
    options: Options

    def batches(self, progress: bool = True) -> Iterator["Batch"]:
        return self._read(iter, progress)

    def records(self, progress: bool = True) -> Iterator["Record"]:
        return self._read(lambda reading: reading.records(), progress)

    def _read(self, view: Callable[["Reading"], Iterable[T]], progress: bool) -> Iterator[T]:
        from foretree.readers.reading import Reading

        sizes = [0 if path == "-" else Path(path).stat().st_size for path in self.paths]
        bar = terminal.progress("Reading", sum(sizes) if all(sizes) else None)
        with bar if progress else nullcontext(lambda size: None) as advance:
            reading = Reading(self.paths, self.options, advance)
            yield from view(reading)
        click.echo(reading.report, err=True)

    def preview(self) -> None:
        from foretree.readers.reading import Reading

        reading = Reading(self.paths, self.options, sample=True)
        sessions = reading.sessions()
        first = list(islice(sessions, PREVIEW_SESSIONS))
        for _ in sessions:  # The report is complete only at the end.
            pass
        for name, understood in reading.report.understood.items():
            show_understood(name, understood)
        click.echo("First sessions:")
        for items in first:
            more = f" and {len(items) - PREVIEW_ITEMS:,} more" if items[PREVIEW_ITEMS:] else ""
            shown = json.dumps(items[:PREVIEW_ITEMS], ensure_ascii=False)
            click.echo(terminal.printable(f"  {shown}{more}"))
        click.echo(f"From the start of the input:\n{reading.report}")


def reads_files(required: bool = True) -> Callable[[Command], Command]:
    """Give a command FILE... and the reader flags, as its argument `inputs`."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def run(*args: Any, files: tuple[str, ...], preview: bool, **others: Any) -> Any:
            inputs = Inputs(files, take_options(others))
            if not preview:
                return command(*args, inputs=inputs, **others)
            if not files:
                raise click.UsageError("--preview needs a FILE.")
            return inputs.preview()

        path = click.Path(exists=True, dir_okay=False, allow_dash=True)
        metavar = "FILE..." if required else "[FILE]..."
        files = click.argument("files", metavar=metavar, nargs=-1, required=required, type=path)
        return flags(files, *FILE_FLAGS, *FIELD_FLAGS)(run)

    return decorate


def check_target(target: Path, flag: str, inputs: Iterable[str]) -> None:
    """Whether a result can go to this file is better known before the work is done."""
    if str(target) == "-":
        raise click.BadParameter("it needs a file's name, and not `-`", param_hint=flag)
    if not target.parent.is_dir():
        raise click.BadParameter(f"there is no folder {target.parent}", param_hint=flag)
    if target.exists() and any(path != "-" and target.samefile(path) for path in inputs):
        raise click.BadParameter(f"{target} is one of the input files", param_hint=flag)


def take_options(arguments: dict[str, Any]) -> Options:
    """Remove the reader flags from a command's arguments."""
    names = arguments.keys() & {field.name for field in dataclasses.fields(Options)}
    return Options(**{name: arguments.pop(name) for name in names})


def show_understood(name: str, understood: dict[str, str]) -> None:
    click.echo(name)
    for role, column in understood.items():
        click.echo(terminal.printable(f"  {role:<8} {column}"))
