import subprocess
import time

import pytest
from prometheus_client import generate_latest

from foretree import Model
from foretree_stream.telemetry.metrics import Metrics
from tests.support import needs


@pytest.fixture
def metrics():
    return Metrics(Model("cpt", shards=2))


def value(metrics, name, **labels):
    return metrics.registry.get_sample_value(f"foretree_{name}", labels)


def test_the_models_figures_are_read_at_each_scrape(metrics):
    assert value(metrics, "events", shard="0") == 0
    metrics.model.fit([["a", "b", "c"], ["a", "b"]])
    assert [value(metrics, "events", shard=shard) for shard in "01"] == [3, 2]
    assert [value(metrics, "sessions", shard=shard) for shard in "01"] == [1, 1]
    assert value(metrics, "items") == 3


def test_a_shard_that_left_is_reported_no_more(metrics):
    metrics.learned("1", lag=7)
    assert value(metrics, "lag_records", shard="1") == 7
    metrics.model.store.detach("1")
    assert value(metrics, "lag_records", shard="1") is None


def test_each_request_of_a_batch_counts_in_the_latency_histogram(metrics):
    metrics.answered("kafka", ["model", "model", "error"], 0.005, partial=1)
    metrics.answered("kafka", ["popular"], 60)
    bounds = ("0.0025", "0.005", "5.0", "+Inf")
    name = "request_duration_seconds"
    assert [value(metrics, f"{name}_bucket", source="kafka", le=le) for le in bounds] == [
        0,
        3,
        3,
        4,
    ]
    assert value(metrics, f"{name}_sum", source="kafka") == pytest.approx(60.015)
    assert value(metrics, "requests_total", source="kafka", outcome="model") == 2
    assert value(metrics, "requests_total", source="http", outcome="model") == 0
    assert value(metrics, "partial_replies_total") == 1


def test_changes_stay_unsaved_until_a_snapshot_succeeds(metrics):
    assert value(metrics, "unsaved_seconds", shard="0") == 0
    metrics.learned("0", lag=0, timestamp=time.time() - 100)
    metrics.changed("0")
    assert value(metrics, "freshness_seconds", shard="0") >= 100
    with pytest.raises(OSError), metrics.snapshot("0"):
        raise OSError("disk full")
    assert value(metrics, "snapshot_failures_total", shard="0") == 1
    assert value(metrics, "unsaved_seconds", shard="0") > 0
    assert value(metrics, "snapshot_timestamp_seconds", shard="0") == 0
    with metrics.snapshot("0"):
        pass
    assert value(metrics, "unsaved_seconds", shard="0") == 0
    assert value(metrics, "snapshot_timestamp_seconds", shard="0") > 0
    assert value(metrics, "snapshot_duration_seconds_count") == 1


def test_a_shard_is_halted_from_a_gap_until_it_learns_again(metrics):
    metrics.log_gap("0", 12)
    assert [value(metrics, "halted", shard=shard) for shard in "01"] == [1, 0]
    metrics.learned("0", lag=5)
    assert value(metrics, "halted", shard="0") == 0
    assert value(metrics, "log_gap_records_total", shard="0") == 12


def test_a_stalled_shard_grows_stale_and_an_idle_one_does_not(metrics, monkeypatch):
    now = time.time()
    metrics.learned("0", lag=5, timestamp=now - 100)
    metrics.learned("1", lag=0, timestamp=now - 100)
    monkeypatch.setattr("foretree_stream.telemetry.metrics.time", lambda: now + 3600)
    freshness = [value(metrics, "freshness_seconds", shard=shard) for shard in "01"]
    assert freshness == pytest.approx([3700, 0])


@pytest.mark.slow
def test_promtool_accepts_the_metrics_and_they_name_no_item_or_visitor(metrics):
    metrics.model.add(["secret-page"], visitor="secret-visitor")
    text = generate_latest(metrics.registry)
    assert b"secret" not in text
    subprocess.run([needs("promtool"), "check", "metrics"], input=text, check=True)
