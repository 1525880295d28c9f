"""The demo's live picture, and its closing figures."""

import time
from collections.abc import Iterable
from statistics import fmean, median
from typing import Any

from rich.console import Group, RenderableType
from rich.panel import Panel
from rich.progress_bar import ProgressBar
from rich.table import Column, Table
from rich.text import Text

from foretree.records import Item
from foretree_stream.demo.crowd import K, Results, Trial
from foretree_stream.terminal import printable

OURS, BASELINE = "green", "yellow"
WIDTH, MARGINS = 100, 11
SPARKS = "▁▂▃▄▅▆▇█"
CURVE_POINTS = 50
SAMPLES, SAMPLE_SECONDS = 3, 1.5
SHOWN_CLICKS = 2


def summary(results: Results) -> dict[str, Any]:
    seconds = time.monotonic() - results.began
    return {
        "sessions": results.sessions,
        "clicks": results.clicks,
        "seconds": seconds,
        "clicks_per_second": results.clicks / seconds,
        "predictions": results.trials,
        "median_round_trip_ms": 1000 * median(results.round_trips or [0]),
        "k": K,
        "hit_rate": results.hits / max(results.trials, 1),
        "popular_hit_rate": results.popular_hits / max(results.trials, 1),
    }


class Screen:
    def __init__(self, title: str, width: int) -> None:
        self._width = min(width, WIDTH)
        self._title = Text.assemble(("foretree", f"bold {OURS}"), f" · {printable(title)}")
        self._curve: list[float] = []
        self._samples: list[Trial] = []
        self._sampled_at = 0.0

    def draw(self, results: Results) -> RenderableType:
        hit_rate = fmean([trial.hit for trial in results.recent] or [0])
        popular = fmean([trial.popular_hit for trial in results.recent] or [0])
        self._curve.append(hit_rate)
        if time.monotonic() > self._sampled_at + SAMPLE_SECONDS and results.recent:
            self._samples, self._sampled_at = _varied(results.recent), time.monotonic()
        heading = f"\nThe next click was in the top {K}, of the last {len(results.recent):,} asked"
        parts: list[RenderableType] = [
            _figures(summary(results)),
            Text(heading, style="bold"),
            self._comparison(hit_rate, popular),
            Text(),
            _sample_table(self._samples, (self._width - MARGINS) // 3),
        ]
        return Panel(
            Group(*parts), title=self._title, width=self._width, border_style="dim", padding=(0, 2)
        )

    def _comparison(self, hit_rate: float, popular: float) -> Table:
        grid = Table.grid(Column(width=12), Column(), Column(justify="right"), padding=(0, 2))
        for name, rate, colour in ("foretree", hit_rate, OURS), ("most popular", popular, BASELINE):
            bar = ProgressBar(1, rate, CURVE_POINTS, complete_style=colour, finished_style=colour)
            grid.add_row(name, bar, Text(f"{rate:.1%}", style=f"bold {colour}"))
        shown = min(len(self._curve), CURVE_POINTS)
        points = (self._curve[len(self._curve) * at // shown] for at in range(shown))
        sparks = "".join(SPARKS[round(rate * (len(SPARKS) - 1))] for rate in points)
        grid.add_row(Text("over time", style="dim"), Text(sparks, style=OURS, no_wrap=True))
        return grid


def _varied(trials: Iterable[Trial]) -> list[Trial]:
    """The newest that follow different items, with some history to show if any has it."""
    ordered = sorted(trials, key=lambda trial: len(trial.trail) >= SHOWN_CLICKS)
    varied: dict[Item, Trial] = {}
    for trial in reversed(ordered):
        varied.setdefault(trial.trail[-1], trial)
    return list(varied.values())[:SAMPLES]


def _figures(figures: dict[str, Any]) -> Table:
    shown = {
        "sessions": f"{figures['sessions']:,}",
        "clicks": f"{figures['clicks']:,}",
        "clicks a second": f"{figures['clicks_per_second']:,.0f}",
        "predictions": f"{figures['predictions']:,}",
        "round trip": f"{figures['median_round_trip_ms']:.1f} ms",
    }
    grid = Table.grid(*(Column(justify="center", ratio=1) for _ in shown), expand=True)
    grid.add_row(*shown.values(), style="bold cyan")
    grid.add_row(*shown, style="dim")
    return grid


def _sample_table(trials: list[Trial], column_width: int) -> Table:
    def line(mark: str, item: Item, style: str = "") -> Text:
        """A long name loses its start, since the paths of one site differ at the end."""
        name, room = printable(item), column_width - len(mark)
        return Text(mark + (name if len(name) <= room else f"…{name[1 - room :]}"), style=style)

    names = "After", "foretree expected", "The visitor chose"
    columns = (Column(name, ratio=1, no_wrap=True) for name in names)
    table = Table(*columns, box=None, expand=True, pad_edge=False)
    for trail, answer, clicked, hit, _ in trials:
        # Three lines each: the best two, and then the one that was right if it came later.
        rest = [each for each in answer[2:] if each.item == clicked] or answer[2:3]
        expected = [
            line(f"{score:4.2f} ", item, OURS if item == clicked else "")
            for item, score in answer[:2] + rest
        ]
        table.add_row(
            Text("\n").join(line("→ ", item) for item in trail[-SHOWN_CLICKS:]),
            Text("\n").join([*expected, *[Text()] * (4 - len(expected))]),
            line("✓ ", clicked, OURS) if hit else line("✗ ", clicked, "red"),
        )
    return table
