"""How often `recommend` and `rank` are right. No figure here depends on the machine or its load."""

import csv
import gzip
from datetime import UTC, datetime

import numpy as np

from benchmarks.harness import Row, data_path, sessions
from foretree import Model
from foretree.evaluation import ask, collect, sample_clicks, split
from foretree.evaluation.batches import under_visitor_ids
from foretree.evaluation.shelves import ShelfTasks
from foretree.records import PURCHASE

TOGETHER = {False: 0.095, True: 0.11}
"""The least MRR@10, without and with the visitor."""
HIT_RATES = {"diginetica": 0.535, "tmall": 0.465}
"""The least HitRate@20 of `predict` with categories."""
PREDICT_THEN_POPULAR = {"diginetica": 0.334, "tmall": 0.254}
"""MRR@10 on a category page of version 0.1.0's `predict(only=...)`, then the rest by popularity."""
PAGES = 4_000


def rows(quick):
    yield from orders(300 if quick else None)
    for name in list(HIT_RATES)[: 1 if quick else None]:
        yield from category_pages(name, 3_000 if quick else None)


def orders(limit=None):
    train, test = split(online_retail(limit))
    tasks, model = ShelfTasks(train, test), Model().fit(under_visitor_ids(train))
    for with_visitor, least in TOGETHER.items():
        row = beside_strongest(tasks.together(with_visitor), model, "online-retail")
        yield row
        yield row._replace(peer="goal", theirs=least, at_least=1)
    personal = tasks.personal().run({"foretree": model})
    results = {result.name: result for result in personal.results}
    for unit, figure in ("MRR@10", "mrr"), ("precision@10", "precision"):
        ours, theirs = (getattr(results[name], figure).value for name in ("foretree", "buy-again"))
        yield Row("personal, online-retail", "library", unit, ours, "buy-again", theirs, 1.05)
    yield beside_strongest(tasks.trending(), model, "online-retail")


def category_pages(name, limit=None):
    train, test = split(sessions(name)[:limit])
    model, known = Model(), categories(name)
    model.set_items([{"item": item, "category": category} for item, category in known.items()])
    model.fit(train)
    hit_rate = ask(model, sample_clicks(test), 20).hit_rate(20).value
    work = f"Next click with categories, {name}"
    yield Row(work, "library", "HitRate@20", hit_rate, "goal", HIT_RATES[name], at_least=1)
    tasks = ShelfTasks(train, test, limit=PAGES)
    yield beside_strongest(tasks.next(), model, name)
    row = beside_strongest(tasks.rank(known), model, name)
    yield row
    peer = "0.1.0's `predict`, then popular"
    yield row._replace(peer=peer, theirs=PREDICT_THEN_POPULAR[name], at_least=1.05)


def beside_strongest(task, model, data_set):
    lead = task.run({"foretree": model}).lead
    work = f"{task.name}, {data_set}"
    return Row(work, "library", "MRR@10", lead.scorer_mrr, lead.baseline, lead.baseline_mrr)


def categories(name):
    with data_path(f"shop/{name}-items.csv").open() as file:
        return {row["item_id"]: row["category"] for row in csv.DictReader(file)}


def online_retail(limit=None):
    """Each invoice's distinct stock codes, oldest first, without cancellations and returns."""
    invoices = {}
    with gzip.open(data_path("shop/online-retail.csv.gz"), "rt", encoding="utf-8") as file:
        for row in csv.DictReader(file):
            if not row["InvoiceNo"].startswith("C") and int(row["Quantity"]) > 0:
                invoices.setdefault(row["InvoiceNo"], (row, {}))[1][row["StockCode"]] = None
    firsts, items = zip(*sorted(invoices.values(), key=lambda each: each[0]["InvoiceDate"])[:limit])
    batch = collect(map(list, items))
    dates = (datetime.fromisoformat(row["InvoiceDate"]).replace(tzinfo=UTC) for row in firsts)
    return batch._replace(
        visitors=np.array([float(row["CustomerID"] or 0) for row in firsts]).astype(np.uint64),
        times=np.array([date.timestamp() for date in dates]),
        actions=np.full(len(batch.codes), PURCHASE, np.uint8),
    )
