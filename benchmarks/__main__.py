"""`python -m benchmarks [NAME...]`: run benchmarks, and keep the table of results current."""

import pkgutil
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

import click

PAGE = Path(__file__).with_name("results.md")
START, END = "<!-- figures -->\n", "<!-- end of figures -->\n"
COLUMNS = ["Benchmark", "Work", "Interface", "foretree", "Peer or ceiling", "Ratio", "Target"]


def line(cells: Sequence[str]) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


HEADER = [line(COLUMNS), line(["---"] * len(COLUMNS))]


def with_rows(page: str, name: str, rows: list[str]) -> str:
    """The page with these rows in place of those that the benchmark `name` had."""
    before, rest = page.split(START)
    table, after = rest.split(END)
    kept = [row for row in table.splitlines()[len(HEADER) :] if not row.startswith(line([name]))]
    ordered = sorted([*kept, *rows], key=lambda row: row.split("|")[1])
    return before + START + "\n".join([*HEADER, *ordered, END]) + after


def benchmark_names() -> list[str]:
    modules = pkgutil.iter_modules([str(Path(__file__).parent)])
    names = (module.name for module in modules if not module.name.startswith("_"))
    return [name for name in names if hasattr(import_module(f"benchmarks.{name}"), "rows")]


@click.command()
@click.argument("names", metavar="[NAME]...", nargs=-1)
@click.option("--quick", is_flag=True, help="Only check, on small inputs, that they run.")
@click.option("--write", is_flag=True, help="Put the figures into benchmarks/results.md.")
def main(names: Sequence[str], quick: bool, write: bool) -> None:
    """Run the named benchmarks, or all of them."""
    if quick and write:
        raise click.UsageError("Figures from --quick mean nothing, so they cannot be written.")
    click.echo("\n".join(HEADER))
    for name in names or benchmark_names():
        rows = []
        for row in import_module(f"benchmarks.{name}").rows(quick):
            rows.append(line([name, *row.cells()]))
            click.echo(rows[-1])
        if write:
            PAGE.write_text(with_rows(PAGE.read_text(), name, rows))


if __name__ == "__main__":
    main(prog_name="python -m benchmarks")
