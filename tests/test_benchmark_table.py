from benchmarks.__main__ import END, HEADER, START, line, with_rows
from benchmarks.harness import Row


def test_a_row_shows_its_ratio_and_owns_up_to_a_missed_target():
    row = Row("storing", "library", "events/s", 1_234_567, "cpt", 1e6, at_least=2)
    assert row.cells()[2:] == [
        "1,230,000 events/s",
        "cpt: 1,000,000 events/s",
        "1.23x",
        "≥ 2x, missed",
    ]
    assert row._replace(at_least=None, at_most=2).cells()[-1] == "≤ 2x"


def test_writing_replaces_one_benchmarks_rows_and_leaves_the_rest_of_the_page():
    page = f"before\n{START}{END}after\n"
    for name, figure in ("client", "old"), ("cli", "old"), ("cli", "new"):
        page = with_rows(page, name, [line([name, figure])])
    table = [*HEADER, "| cli | new |", "| client | old |"]
    assert page.splitlines() == ["before", START.strip(), *table, END.strip(), "after"]
