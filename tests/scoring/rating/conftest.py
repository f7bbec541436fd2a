import pytest

from opencity.scoring.rating import asking, store
from support.server import KEY, Server


@pytest.fixture
def server(monkeypatch, tmp_path):
    """With a key in the environment, no stored answers, and short waits between attempts."""
    monkeypatch.setenv("OPENCITY_API_KEY", KEY)
    monkeypatch.setattr(store, "cache_folder", lambda topic: tmp_path / topic)
    monkeypatch.setattr(asking, "FIRST_WAIT", 0.001)
    with Server() as running:
        yield running
