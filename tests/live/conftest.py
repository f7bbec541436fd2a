"""The panel's backend in this process, on the cloud of `support.strip`."""

import io
import json

import pytest

import opencity
from opencity.live.operations import Operations
from opencity.live.server import Job
from support import stand_in, strip
from support.explore import FEET, QUIET


@pytest.fixture(scope="package")
def _built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("live")
    with pytest.MonkeyPatch.context() as patch:
        stand_in.install(patch, folder)
        photo = strip.write_photo(folder / "photo.tif")
        options = {"device": "cpu", "chunk_size": 250, "output_crs": FEET}
        return opencity.build(photo, folder / "strip.opencity", **options, **QUIET).cloud


@pytest.fixture
def cloud(_built, monkeypatch, tmp_path):
    """It is in feet, so that a coordinate in metres shows up as a mistake. Read only."""
    stand_in.install(monkeypatch, _built.parent)
    monkeypatch.setattr("opencity.encoders.text._embed", strip.embed_texts)
    monkeypatch.setenv("OPENCITY_CACHE", str(tmp_path / "cache"))
    return opencity.open_cloud(_built)


@pytest.fixture
def ask(cloud, tmp_path):
    """Return the function that gives all the replies to a request, with the result last."""
    operations = Operations()

    def ask(op, **content):
        usual = {} if op == "estimate" else {"cloud": str(cloud.path)}
        usual |= {"folder": str(tmp_path)} if op in ("find", "classify") else {}
        replies = io.StringIO()
        job = Job(json.loads(json.dumps({"op": op, **usual, **content})), replies)
        job.emit("result", **operations.answer(job))
        events = map(json.loads, replies.getvalue().splitlines())
        return [
            it for it in events if it["event"] != "progress" and "default model" not in it.get("text", "")
        ]

    return ask
