import gzip
import json
import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet
import pytest

from foretree import InputError, Model
from foretree.feeds import merchant, read_catalogue

ITEMS = {
    "tent": {"category": "Camping/Tents", "price": 1299.5, "title": "Tent, red", "available": True},
    "007": {"category": "Camping", "price": 39, "title": "Réchaud", "available": False},
}
OBJECTS = [{"item": item, **attributes} for item, attributes in ITEMS.items()]
CSV = """item,category,price,title,available
tent,Camping/Tents,1299.5,"Tent, red",true
007,Camping,39,Réchaud,false
"""
GERMAN = """Artikelliste;;;;

SKU;Category;Price;Title;Available;
 tent ;Camping > Tents;1.299,50 €;Tent, red;Yes;
;;;;;
007;Camping;39,00 €;Réchaud;0;
"""
JSON_LINES = "".join(json.dumps(entry) + "\n" for entry in OBJECTS)


@pytest.fixture
def load(tmp_path):
    """Loads a file both ways, and gives each item's attributes and the skipped lines."""

    def load(content, **options):
        path = tmp_path / "file"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        quick, by_objects, feed = (
            Model().catalogue,
            Model().catalogue,
            read_catalogue(path, **options),
        )
        entries = list(feed.entries())
        by_objects.update(entries)
        names, report = [entry["item"] for entry in entries], feed.report
        assert quick.update(feed) == report
        assert quick.describe(names) == by_objects.describe(names)
        skipped = {problem.row: problem.reason for problem in report.problems}
        return dict(zip(names, quick.describe(names))), skipped

    return load


def parquet(rows):
    sink = pa.BufferOutputStream()
    pyarrow.parquet.write_table(pa.Table.from_pylist(rows), sink)
    return sink.getvalue().to_pybytes()


FORMS = {
    "csv": CSV,
    "excel": CSV.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": CSV.encode("utf-16"),
    "gzip": gzip.compress(CSV.encode()),
    "joined": CSV.replace("\n007", f"\n\ufeff{CSV.splitlines()[0]}\n007"),
    "spaces after commas": CSV.replace(",C", ", C").replace(',"Tent, red"', ', "Tent, red"'),
    "a blank row": CSV + ",,,,\n",
    "german": GERMAN,
    "dollars": CSV.replace("1299.5", '"$1,299.50"'),
    "json lines": JSON_LINES,
    "prices as text": JSON_LINES.replace("1299.5", '"1299.50"').replace("39", '"39"'),
    "json ids": JSON_LINES.replace('"item"', '"product_id"'),
    "json array": json.dumps(OBJECTS, indent=2),
    "json body": json.dumps({"items": OBJECTS}),
    "a shop's reply": json.dumps({"products": OBJECTS}),
    "json with NaN": JSON_LINES.replace("}", ', "weight": NaN}'),
    "parquet": parquet(OBJECTS),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_catalogue_is_the_same_however_it_was_saved(load, form):
    assert load(FORMS[form]) == (ITEMS, {})


def test_bad_rows_are_named_by_their_lines_and_their_neighbours_load(load):
    bad = {
        "a,X,cheap,A,true": "'price' is a number, not 'cheap'",
        "b,X,1,B,maybe": "'available' is true or false, not 'maybe'",
        ",X,1,C,true": "no `item`",
        "d,X": "2 fields where the table has 5",
        f"e,X,1,{'x' * 20_000},true": "20,000 bytes",
        "1.23E+11,X,1,F,true": "a spreadsheet has rounded",
        "g,X,1,G\0,true": "NUL",
        "Total,,1338.5,,": "totals",
    }
    items, skipped = load(CSV + "\n".join(bad))
    assert items == ITEMS
    assert list(skipped) == list(range(4, 4 + len(bad)))
    assert all(reason in skipped[line] for line, reason in enumerate(bad.values(), 4))


def test_a_bad_json_line_is_named_and_a_line_changes_only_what_it_names(load):
    more = '{"item": "tent", "price": 5}\n{"item": \n[1]\n{"item": "x", "size": {}}\n'
    items, skipped = load(JSON_LINES + more)
    assert items == {**ITEMS, "tent": {**ITEMS["tent"], "price": 5}}
    assert list(skipped) == [4, 5, 6]


def test_each_column_gets_the_type_that_its_cells_show(load):
    text = "item,title,weight,ean,new,size,tags,code\n"
    text += "a,1984,2,0123,yes,42,x|y,7\nb,2001,n/a,456,no,XL,z,8\n"
    items, _ = load(text, lists=["tags"], text=["code"])
    assert items["a"] == {
        **{"available": True, "title": "1984", "weight": 2, "ean": "0123", "new": True},
        **{"size": "42", "tags": ["x", "y"], "code": "7"},
    }
    assert "weight" not in items["b"]


def test_a_number_that_reads_two_ways_needs_a_word_from_the_user(load):
    text = "item;price\na;1.299\nb;5\n"
    with pytest.raises(InputError, match=r"'1\.299' in the column 'price'.*--decimal"):
        load(text)
    assert load(text, decimal=",")[0]["a"]["price"] == 1299
    assert load(text + "c;2,50\n")[0]["a"]["price"] == 1299


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("name,price\na,1\n", "no column `item`.*name, price"),
        ("id,sku,price\n1,a,1\n", "id and sku could each name the item"),
        ("item,price,Price\na,1,2\n", "two columns are named 'price'"),
        (CSV.encode("cp1252"), "line 3 is not UTF-8.*--encoding"),
        (b"PK\x03\x04", "a workbook"),
        ("item,price\n", "no items in"),
        ("", "no items in"),
        ("<html><body>Sign in</body></html>", "no items in"),
        ("[\n{", "not JSON.*give one JSON array, or an object on each line"),
    ],
    ids=lambda value: f"{value!r:.20}",
)
def test_a_file_that_is_no_catalogue_is_refused_with_the_cause(load, content, message):
    with pytest.raises(InputError, match=message):
        load(content)


RSS = """<?xml version="1.0" encoding="ISO-8859-1"?>
<rss xmlns:g="http://base.google.com/ns/1.0" version="2.0"><channel><title>Shop</title>
<!-- <item><g:id>old</g:id></item> -->
<item><g:id>A1</g:id><title><![CDATA[Tenté <item>]]></title><description>Long</description>
  <link>https://shop.example/p/a1?utm_source=google</link>
  <g:shipping><g:price>5.00 EUR</g:price></g:shipping><g:price>199.00 EUR</g:price>
  <g:sale_price>149.00 EUR</g:sale_price><g:availability>preorder</g:availability>
  <g:product_type>Camping &gt; Tents</g:product_type><g:product_type>Sale</g:product_type>
  <g:item_group_id>12</g:item_group_id><g:custom_label_0>high margin</g:custom_label_0></item>
<item><g:id>B2</g:id><link>https://shop.example/p/b2</link><g:price>39.50 EUR</g:price>
  <g:sale_price>9 EUR</g:sale_price><g:availability>out_of_stock</g:availability>
  <g:sale_price_effective_date>2020-01-01T00:00-0800/2020-02-01T00:00Z</g:sale_price_effective_date>
  <g:google_product_category>Sports</g:google_product_category></item>
</channel></rss>
"""
TSV = """id|title|description|link|price|sale price|availability|product type|item_group_id|\
custom_label_0|google_product_category|sale_price_effective_date
A1|Tenté <item>|Long|https://shop.example/p/a1?utm_source=google|199.00 EUR|149.00 EUR|preorder|\
Camping > Tents|12|high margin||
B2|||https://shop.example/p/b2|39.50 EUR|9 EUR|out of stock||||Sports|2020-01-01/2020-02-01
""".replace("|", "\t")
PRODUCTS = {
    "A1": {
        **{"title": "Tenté <item>", "link": "https://shop.example/p/a1?utm_source=google"},
        **{"price": 149, "list_price": 199, "available": True, "category": "Camping/Tents"},
        **{"group": "12", "_custom_label_0": "high margin"},
    },
    "B2": {
        **{"link": "https://shop.example/p/b2", "price": 39.5, "list_price": 39.5},
        **{"available": False, "category": "Sports"},
    },
}


@pytest.mark.parametrize("feed", [RSS.encode("latin-1"), TSV], ids=["xml", "tsv"])
def test_a_merchant_feed_gives_todays_price_and_keeps_its_labels_private(load, feed):
    assert load(feed) == (PRODUCTS, {})
    assert list(load(feed, item="link")[0]) == ["/p/a1", "/p/b2"]


def test_an_xml_feed_reads_the_same_wherever_its_blocks_end(load, monkeypatch):
    for size in (7, 50, 301):
        monkeypatch.setattr(merchant, "BLOCK_BYTES", size)
        assert load(RSS.encode("latin-1")) == (PRODUCTS, {})


def test_an_atom_feed_is_read_by_googles_ids(load):
    entry = '<entry><id>tag:1</id><g:id>A1</g:id><link href="https://shop.example/a"/></entry>'
    items, _ = load(f"<feed>{entry}</feed>")
    assert items == {"A1": {"available": True, "link": "https://shop.example/a"}}


def test_bad_xml_costs_only_its_product_and_no_entity_is_expanded(load):
    items, skipped = load(
        '<!DOCTYPE rss [<!ENTITY big "text">]><rss>\n'
        "<item><g:id>a</g:id><title>Salt & pepper</title></item>\n"
        "<item><g:id>b</g:id><title>&big;</title></item>\n"
        "<item><g:id>c</g:id>\n"
        "<item><g:id>d</g:id></item>\n"
    )
    assert list(items) == ["d"]
    assert list(skipped) == [2, 3, 4, 5]
    assert "cut short" in skipped[5]


def test_a_variants_row_does_not_clear_what_its_products_first_row_has(load):
    items, skipped = load("Handle,Title,Size\ntent,Tent,S\ntent,,M\n", item="Handle")
    assert items["tent"]["title"] == "Tent"
    assert "line 2 has the same item" in skipped[3]
    assert load("item,price\na,1\na,2\n")[0]["a"]["price"] == 2


def test_a_page_is_available_if_any_of_its_variants_is(load):
    stock = ["out of stock", "limited availability", "out of stock"]
    rows = "".join(f"{n},https://shop.example/tent?variant={n},{s}\n" for n, s in enumerate(stock))
    items, skipped = load("id,link,availability\n" + rows, item="link")
    assert items["/tent"]["available"]
    assert list(skipped) == [2, 4]


def test_a_databases_null_is_no_category_and_its_rule_no_item(load):
    items, skipped = load("item,category,brand\n----,---,---\na,NULL,\\N\n")
    assert (items, skipped) == ({"a": {"available": True}}, {})


def test_a_point_before_three_digits_and_a_currencys_sign_may_mark_thousands(load):
    with pytest.raises(InputError, match="--decimal"):
        load("item,price\na,1.299 €\n")
    assert load("item,price\na,1.299 KWD\n")[0]["a"]["price"] == 1.299
    assert load("item;price\na;1 299,50 Ft\n")[0]["a"]["price"] == 1299.5


def test_a_feed_may_escape_twice_misstate_utf16_and_give_zero_for_no_sale(load):
    items, _ = load(
        '<?xml version="1.0" encoding="utf-16"?><rss><item><g:id>a</g:id>'
        "<g:product_type><![CDATA[Home &gt; Tents]]></g:product_type>"
        "<link>/a?b&amp;copy=1</link><title>Salt &amp;amp; pepper</title>"
        "<g:price>10 EUR</g:price><g:sale_price>0.00 EUR</g:sale_price></item></rss>"
    )
    assert items["a"] == {
        **{"category": "Home/Tents", "link": "/a?b&copy=1", "title": "Salt & pepper"},
        **{"price": 10, "list_price": 10, "available": True},
    }


def test_reading_entries_does_not_load_numba(tmp_path):
    (tmp_path / "items.csv").write_text(CSV)
    program = (
        "import sys; from foretree.feeds import read_catalogue;"
        "print(len(list(read_catalogue(sys.argv[1]))), 'numba' in sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", program, tmp_path / "items.csv"])
    assert output.split() == [b"2", b"False"]
