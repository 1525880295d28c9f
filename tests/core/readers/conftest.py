import pytest

from foretree.readers import read


@pytest.fixture
def write(tmp_path):
    def write(content, name="clicks.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def load(write):
    """The sessions and the report of a file with this content."""

    def load(content, name="clicks.csv", **options):
        reading = read(write(content, name), **options)
        return list(reading.sessions()), reading.report

    return load


@pytest.fixture
def small_parts(monkeypatch):
    """Makes a small file take the path of one that is larger than memory."""
    monkeypatch.setattr("foretree.readers.source.BLOCK_BYTES", 1_000)
    monkeypatch.setattr("foretree.readers.sessions.CLICKS_PER_PART", 200)
    monkeypatch.setattr("foretree.readers.sessions.CLICKS_PER_BATCH", 150)
