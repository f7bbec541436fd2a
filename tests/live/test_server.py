"""The order of requests, with work that stands in, and the life of the real process."""

import json
import queue
import subprocess
import sys
import threading
from types import SimpleNamespace

import pytest

from opencity import OpenCityError
from opencity.live.server import Server


class Talk:
    """A server whose requests with `endless` work on until they are let go."""

    def __init__(self):
        self.let_go = threading.Event()
        self._requests = queue.Queue()
        self._replies = queue.Queue()
        server = Server(iter(self._requests.get, None), SimpleNamespace(write=self._replies.put, flush=list))
        threading.Thread(target=server.run, args=[self, 5], daemon=True).start()

    def prepare(self, is_wanted):
        pass

    def answer(self, job):
        if job.op == "refused":
            raise OpenCityError("--positive", "it is wrong", "Mend it.")
        if job.content.get("endless"):
            if job.wants_preview("quick"):
                job.emit("preview")
            while not self.let_go.wait(0.001):
                job.progress("Scoring", 0.5)
        return {"quotient": 1 / job.content.get("divisor", 1)}

    def say(self, number, op, **content):
        self._requests.put(json.dumps({"id": number, "op": op, **content}).encode())

    def hear(self):
        replies = map(json.loads, iter(lambda: self._replies.get(timeout=20), None))
        self.last = next(it for it in replies if it["event"] != "progress")
        return self.last["id"], self.last["event"]


@pytest.mark.parametrize("newer", ["find", "classify", "cancel"])
def test_a_newer_request_drops_one_in_mid_work(newer):
    talk = Talk()
    talk.say(1, "find", endless=True)
    assert talk.hear() == (1, "preview")
    talk.say(2, newer)
    assert [talk.hear(), talk.hear()] == [(1, "dropped"), (2, "result")]


@pytest.mark.parametrize(("long", "newer"), [("review", "find"), ("find", "estimate"), ("save", "save")])
def test_long_work_gives_way_and_then_carries_on(long, newer):
    talk = Talk()
    talk.say(1, long, endless=True)
    assert talk.hear() == (1, "preview")
    talk.say(2, newer)
    assert talk.hear() == (2, "result")
    talk.let_go.set()
    assert talk.hear() == (1, "result")


def test_errors_are_the_commands_and_the_server_goes_on():
    talk = Talk()
    talk.say(1, "refused")
    assert (talk.hear(), talk.last["text"]) == ((1, "error"), "--positive: it is wrong. Mend it.")
    talk.say(2, "find", divisor=0)
    assert talk.hear() == (2, "error")
    assert "This is a bug" in talk.last["text"]
    assert talk.last["frames"]


def started(*arguments):
    command = [sys.executable, "-m", "opencity.live", *arguments]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)


@pytest.mark.slow
def test_the_process_answers_with_the_real_model_and_ends_with_its_input(town_cloud, tmp_path):
    def ask(line):
        process.stdin.write(line + b"\n")
        process.stdin.flush()
        return next(it for it in map(json.loads, process.stdout) if it["event"] in ("result", "error"))

    (folder := tmp_path / "Jörg 東京").mkdir()
    with started() as process:
        assert "no JSON object" in ask(b"\xff[not json")["text"]
        opened = ask(json.dumps({"id": "a", "op": "open", "cloud": str(town_cloud)}).encode())
        assert (opened["id"], opened["has_heights"]) == ("a", True)
        request = {
            "op": "find",
            "cloud": str(town_cloud),
            "folder": str(folder),
            "question": {"positive": ["tree"]},
        }
        view = {"bounds": opened["bounds"], "pixels": [300, 300]}
        found = ask(json.dumps(request | {"view": view}, ensure_ascii=False).encode())
        assert found["count"] > 0
        assert found["raster"] in map(str, folder.iterdir())
        process.stdin.close()
        assert process.wait(20) == 0


def test_the_process_ends_when_idle():
    with started("--idle", "0.1") as process:
        assert process.wait(60) == 0
