import pytest

from foretree import InputError, Model

SESSION = ["/", "/search?q=a+b", "/shoes/1.html", "/shoes/2.html", "red (new)", "c++", "."]


def matches(regex):
    patterns = Model("cpt").fit([SESSION]).patterns(1, regex=regex)
    return {"".join(str(SESSION.index(item)) for item in items) for items, _ in patterns}


@pytest.mark.parametrize(
    ("regex", "places"),
    [
        ("/ /search?q=a+b", {"01"}),
        ("/? /shoes/1.html", {"2", "02"}),
        ("/shoes/*", {"2", "3"}),
        ("/shoes/*+", {"2", "3", "23"}),
        ("/shoes/*{2}", {"23"}),
        ("(/)* /search?q=a+b", {"1", "01"}),
        ('"red (new)" "c++"?', {"4", "45"}),
        ('"."', {"6"}),
        ('[^ /* "c++"]', {"4", "6"}),
        ('[/ "."]{2}', {"06"}),
        ('/|"."', {"0", "6"}),
        ("/unknown", set()),
    ],
)
def test_urls_and_quoted_items_are_read_as_single_items(regex, places):
    assert matches(regex) == places


@pytest.mark.parametrize(
    ("regex", "position", "problem"),
    [
        ("", 1, "expected an item"),
        ("a (b c", 3, "never closed"),
        ("a b)", 4, "closes no"),
        ("a | * b", 5, "expected an item"),
        ("a [b c", 3, "never closed"),
        ('a "b', 3, "quote is never closed"),
        ('"\\q"', 1, "JSON string"),
        ("a{3,2}", 2, "upper bound"),
        ("x a.*b", 3, "put spaces"),
        ("/cart.*", 1, "put spaces"),
        ("^a b$", 1, "put spaces"),
        ("c++", 1, "quotes"),
        ("(a b){999999999}", 2, "more than 62 terms"),
        ("(" * 5_000, 33, "nest"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_wrong_expression_is_shown_with_its_position(regex, position, problem):
    with pytest.raises(InputError, match=f"position {position}: .*{problem}") as caught:
        matches(regex)
    _, excerpt, pointer = str(caught.value).split("\n")
    assert excerpt[pointer.index("^") :] == regex[position - 1 :][:40]
