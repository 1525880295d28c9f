import re
import subprocess
from pathlib import Path

import pytest

from tests.support import needs

PROMETHEUS = Path(__file__).parents[3] / "config" / "prometheus"
CASES = Path(__file__).with_name("alert_cases.yml")


def promtool(*arguments):
    result = subprocess.run([needs("promtool"), *arguments], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.slow
def test_promtool_accepts_the_scrape_config_and_the_rules():
    promtool("check", "config", PROMETHEUS / "prometheus.yml")


@pytest.mark.slow
def test_each_alert_fires_in_trouble_and_only_then():
    promtool("test", "rules", CASES)


def test_each_alert_has_a_case_and_says_what_to_do():
    rules = (PROMETHEUS / "alerts.yml").read_text()
    alerts = re.findall(r"- alert: (\w+)", rules)
    assert set(alerts) == set(re.findall(r'alertname="(\w+)"', CASES.read_text()))
    assert len(re.findall(r"^ +action: \w", rules, re.MULTILINE)) == len(alerts)
