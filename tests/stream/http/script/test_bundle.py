import gzip
import subprocess

import pytest

from tests.stream.http.calls import call
from tests.support.system import needs
from tests.support.webdrivers import ROOT, npm_package


@pytest.fixture
def script(service):
    return call(service.listeners.public, "/foretree.js").body


def test_the_script_is_under_4_kb_gzipped(script):
    assert len(gzip.compress(script)) < 4000


@pytest.mark.slow
def test_the_served_script_is_built_from_the_sources_as_they_are(script):
    npm_package("esbuild")
    built = subprocess.check_output([needs("npm"), "run", "--silent", "bundle"], cwd=ROOT)
    assert built == script, "run npm run build"
