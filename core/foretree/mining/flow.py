"""The main paths as a flow diagram, in an HTML page that needs no script and no network."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from html import escape
from importlib.resources import files
from itertools import islice, pairwise
from statistics import fmean
from string import Template
from typing import NamedTuple

from msgspec.structs import replace

from foretree.mining.labels import labels, readable
from foretree.mining.queries import PatternQuery
from foretree.mining.results import Pattern

MAIN_PATHS = 12
CANDIDATES = 5_000
SEARCH_SIZES = 100, 700, CANDIDATES
KEPT_SHARE = 0.8
"""A path gives way to a longer one that keeps this share of its sessions."""
PAGE_WIDTHS = 1080, 340
"""The diagram is laid out for a desktop and for a phone, and the page shows one of them."""
LEAST_COLUMN, CHARACTER_WIDTH, LABEL_GAP = 170, 7, 20
BAR_WIDTH, BAR_SPACING, RIBBON_SPACING = 8, 38, 2
WIDEST_RIBBON, THINNEST_RIBBON = 34, 3
COLOURS = 8
SCROLL_HINT = "Scroll the diagram sideways to see where the paths go on."

Stop = tuple[int, str]
"""A column and an item."""


class Bar(NamedTuple):
    top: float
    height: float
    lanes: dict[int, float]
    """The height at which each path passes through."""


def flow_page(paths: list[Pattern], source: str, sessions: int, max_gap: int | None = None) -> str:
    """`paths` were found among the `sessions` sessions of `source`."""
    between = {None: "with anything between its steps", 0: "with nothing between its steps"}
    gaps = between.get(max_gap, f"skipping at most {max_gap} at a time")
    summary = (
        f"A ribbon's width is the number of sessions that take its path, {gaps}. "
        "A session may take several."
    )
    template = Template(files(__package__).joinpath("flow.html").read_text(encoding="utf-8"))
    return template.substitute(
        source=escape(source),
        sessions=f"{sessions:,} session{'s' * (sessions != 1)}",
        summary=summary if paths else "No pattern has two different items, so there is no path.",
        diagram="".join(Diagram(paths, width).svg() for width in PAGE_WIDTHS if paths),
        scroll_hint=SCROLL_HINT if any(len(path.items) > 2 for path in paths) else "",
        rows="\n".join(table_rows(paths, sessions)),
        highlights="\n".join(
            f"main:has(.p{n}:hover) .p{n} {{ opacity: 1; --lit: var(--row) }}"
            for n in range(len(paths))
        ),
    )


def top_paths(
    mine: Callable[[PatternQuery], Sequence[Pattern]], query: PatternQuery
) -> list[Pattern]:
    """The main paths for a query with `top`, whose own results may all be single items.

    Reloads and the parts of longer paths are no paths either, so the search widens until it has
    found enough.
    """
    if query.max_length == 1:
        return []
    count = min(query.top or MAIN_PATHS, MAIN_PATHS)
    for top in SEARCH_SIZES:
        patterns = mine(replace(query, top=top, min_length=max(2, query.min_length), closed=False))
        paths = main_paths(patterns, count)
        if len(paths) == count or len(patterns) < top:
            break
    return paths


def main_paths(patterns: Iterable[Pattern], count: int = MAIN_PATHS) -> list[Pattern]:
    """The most frequent patterns that lead somewhere, each as long as most sessions follow it."""
    paths: list[Pattern] = []
    for pattern in islice((each for each in patterns if len(set(each.items)) > 1), CANDIDATES):
        others = [path for path in paths if not absorbs(pattern, path)]
        if len(others) < count and not any(absorbs(path, pattern) for path in others):
            paths = [*others, pattern]
        elif len(others) == count and pattern.support < paths[-1].support * KEPT_SHARE:
            break
    return paths


def absorbs(longer: Pattern, shorter: Pattern) -> bool:
    rest = iter(longer.items)
    return longer.support >= shorter.support * KEPT_SHARE and all(
        item in rest for item in shorter.items
    )


class Diagram:
    """Paths start in the first column, unless they all lead to one item: then they end together."""

    def __init__(self, paths: list[Pattern], width: int = PAGE_WIDTHS[0]) -> None:
        self.paths = paths
        self.columns = max(len(path.items) for path in paths)
        self.spacing = max(LEAST_COLUMN, width / self.columns)
        items = (item for path in paths for item in path.items)
        self.labels = labels(items, int((self.spacing - LABEL_GAP) / CHARACTER_WIDTH))
        converge = len({path.items[-1] for path in paths}) == 1
        self.stops = [
            list(enumerate(items, self.columns - len(items) if converge else 0))
            for items, _ in paths
        ]
        scale = WIDEST_RIBBON / paths[0].support
        self.widths = [max(THINNEST_RIBBON, path.support * scale) for path in paths]
        self.bars: dict[Stop, Bar] = {}
        self.height = self._lay_out(self._untangled(-1 if converge else 1))

    def svg(self) -> str:
        width = self.columns * self.spacing
        shapes = [*map(self._ribbon, range(len(self.paths))), *map(self._bar, self.bars)]
        size = f'viewBox="0 0 {width:.0f} {self.height:.0f}" style="min-width:{width * 0.9:.0f}px"'
        return f'<svg role="img" aria-label="The main paths" {size}>{"".join(shapes)}</svg>'

    def _untangled(self, direction: int) -> list[int]:
        """The paths from top to bottom: those that share their first stops run side by side."""
        ranks: dict[Stop, int] = {}
        keys = [[ranks.setdefault(at, len(ranks)) for at in way[::direction]] for way in self.stops]
        return sorted(range(len(keys)), key=keys.__getitem__)

    def _lay_out(self, order: list[int]) -> float:
        """Each bar stands as near as it can to the mean height of its paths, in that order."""
        passing: defaultdict[Stop, list[int]] = defaultdict(list)
        levels, level = {}, 0.0
        for path in order:
            levels[path] = level + self.widths[path] / 2
            level += self.widths[path] + BAR_SPACING / 2
            for stop in self.stops[path]:
                passing[stop].append(path)
        middles = {stop: fmean(map(levels.__getitem__, paths)) for stop, paths in passing.items()}
        floors: defaultdict[int, float] = defaultdict(float)
        for stop in sorted(passing, key=middles.__getitem__):
            height = sum(self.widths[path] + RIBBON_SPACING for path in passing[stop])
            top = bottom = max(floors[stop[0]], middles[stop] - height / 2) + BAR_SPACING
            lanes = {}
            for path in passing[stop]:
                lanes[path] = bottom + (self.widths[path] + RIBBON_SPACING) / 2
                bottom += self.widths[path] + RIBBON_SPACING
            self.bars[stop], floors[stop[0]] = Bar(top, height, lanes), bottom
        return max(floors.values()) + BAR_SPACING / 2

    def _ribbon(self, path: int) -> str:
        """Two edges and a fill. A thick stroke would fold over itself in a steep bend."""
        points = [(at[0] * self.spacing, self.bars[at].lanes[path]) for at in self.stops[path]]
        half = self.widths[path] / 2
        upper = [(x + BAR_WIDTH / 2, y - half) for x, y in points]
        lower = [(x + BAR_WIDTH / 2, y + half) for x, y in reversed(points)]
        items, support = self.paths[path]
        title = escape(f"{' → '.join(map(readable, items))}\n{support:,} sessions")
        shape = f'd="M{curve(upper)}L{curve(lower)}Z"'
        return f'<path class="{classes(self.paths, path)}" {shape}><title>{title}</title></path>'

    def _bar(self, stop: Stop) -> str:
        (column, item), (top, height, _) = stop, self.bars[stop]
        return (
            f'<g transform="translate({column * self.spacing:.0f} {top:.1f})">'
            f"<title>{escape(readable(item))}</title>"
            f'<rect width="{BAR_WIDTH}" height="{height:.1f}" rx="2"/>'
            f'<text y="-7">{escape(self.labels[item])}</text></g>'
        )


def curve(points: list[tuple[float, float]]) -> str:
    bends = (
        f"C{(x + next_x) / 2:.1f} {y:.1f} {(x + next_x) / 2:.1f} {next_y:.1f} "
        f"{next_x:.1f} {next_y:.1f}"
        for (x, y), (next_x, next_y) in pairwise(points)
    )
    return "{:.1f} {:.1f}".format(*points[0]) + "".join(bends)


def classes(paths: list[Pattern], number: int) -> str:
    """Paths that start at the same item share a colour."""
    starts = list(dict.fromkeys(path.items[0] for path in paths))
    return f"p{number} c{starts.index(paths[number].items[0]) % COLOURS}"


def table_rows(paths: list[Pattern], sessions: int) -> Iterator[str]:
    for number, (items, support) in enumerate(paths):
        steps = " <i>→</i> ".join(f"<bdi>{escape(readable(item))}</bdi>" for item in items)
        meter = f'<span style="width:{support / paths[0].support:.1%}"></span>'
        cells = (
            f"<td>{support:,}</td><td>{support / sessions:.1%}</td><td>{meter}</td><td>{steps}</td>"
        )
        yield f'<tr class="{classes(paths, number)}">{cells}</tr>'
