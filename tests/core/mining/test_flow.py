import re
from html.parser import HTMLParser
from itertools import pairwise
from random import Random

import pytest

from foretree import Pattern
from foretree.mining.flow import MAIN_PATHS, Diagram, flow_page, main_paths
from foretree.mining.labels import labels


def patterns(**supports):
    return [Pattern(tuple(items), support) for items, support in supports.items()]


def test_a_path_gives_way_only_to_a_longer_one_that_most_of_its_sessions_follow():
    found = patterns(a=200, aa=150, ab=100, bc=95, abc=90, abcd=10)
    assert main_paths(found) == patterns(abc=90, abcd=10)


@pytest.mark.parametrize("seed", range(10))
def test_bars_never_overlap_and_ribbons_keep_their_proportions(seed):
    random = Random(seed)
    items = (tuple(random.sample("abcdef", random.randint(2, 5))) for _ in range(30))
    paths = main_paths(Pattern(each, 100 - rank) for rank, each in enumerate(items))
    diagram = Diagram(paths)
    assert 1 < len(paths) <= MAIN_PATHS
    spans = sorted((column, bar.top, bar.height) for (column, _), bar in diagram.bars.items())
    for (column, top, height), (next_column, next_top, _) in pairwise(spans):
        assert top + height < (next_top if column == next_column else diagram.height)
    assert len({round(width / path.support, 9) for width, path in zip(diagram.widths, paths)}) == 1


def test_items_stay_text_and_the_page_loads_nothing():
    hostile = "</title></svg><script>alert(1)</script>", '"><img src=x> $rows & more'
    tags, texts, parser = set(), [], HTMLParser()
    parser.handle_starttag = lambda tag, _: tags.add(tag)
    parser.handle_data = texts.append
    parser.feed(page := flow_page([Pattern(hostile, 1_200)], hostile[0], 2_000))
    assert "svg" in tags
    assert not tags & {"script", "img", "link"}
    assert {*hostile, "1,200"} <= set(texts)
    assert not re.search(r"https?:|url\(", page)


def test_a_page_with_no_path_says_so():
    assert "there is no path" in flow_page(main_paths(patterns(a=3)), "a.log", 3)


@pytest.mark.parametrize("seed", range(10))
def test_different_items_never_share_a_label(seed):
    random = Random(seed)
    items = {"".join(random.choices(["x" * 30, "a", "é", "%C3%A9"], k=4)) for _ in range(40)}
    found = labels(items, 20)
    assert len(set(found.values())) == len(items)
    assert max(map(len, found.values())) <= 21


def test_only_escapes_of_printable_letters_are_decoded():
    items = ["/caf%C3%a9", "/a%2Fb%20c", "/caf%E9", "/%E2%80%AEgnp.exe"]
    assert list(labels(items, 40).values()) == ["/café", *items[1:]]
