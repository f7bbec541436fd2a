"""The process behind the panel, with no QGIS: starting on demand, idleness, crashes and the end."""

import importlib
import os
import queue
import sys
import time

import psutil
import pytest

from qgis_side.session import ROOT

ECHO = """
import json, os, sys
from pathlib import Path
with Path(sys.argv[1]).open("a") as starts:
    starts.write("x")
for line in sys.stdin:
    request = json.loads(line)
    if len(Path(sys.argv[1]).read_text()) <= request.get("fatal", 0):
        sys.exit("out of memory")
    sys.stderr.write("noise\\n" * request.get("noise", 0))
    print("a library's banner\\n[1]")
    for event in request.get("events", ["result"]):
        print(json.dumps({**request, "event": event, "pid": os.getpid()}, ensure_ascii=False), flush=True)
"""
PATIENCE_SECONDS = 30


class Harness:
    def __init__(self, module, folder):
        self.module = module
        self.starts = folder / "starts.txt"
        self.replies = queue.SimpleQueue()
        self.link = None

    def connect(self, command=None, **options):
        command = command or [sys.executable, "-S", "-X", "utf8", "-c", ECHO, self.starts]
        self.link = self.module.Link(command, os.environ, self.replies.put, **options)
        return self.link

    def reply(self):
        return self.replies.get(timeout=PATIENCE_SECONDS)


@pytest.fixture
def harness(tmp_path, monkeypatch):
    """The tests' own Python has no QGIS, so this import proves that the link needs none."""
    monkeypatch.syspath_prepend(ROOT)
    harness = Harness(importlib.import_module("opencity_plugin.panel.link"), tmp_path)
    yield harness
    harness.link.close()


def wait_until_gone(pid):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while psutil.pid_exists(pid):
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_one_process_starts_on_demand_and_answers_through_noise(harness):
    link = harness.connect()
    assert link.process is None
    first = link.send({"text": "Jörg\n東京", "noise": 50_000, "events": ["preview", "result"]})
    second = link.send({})
    replies = [harness.reply() for _ in range(3)]
    assert [(it["id"], it["event"]) for it in replies] == [
        (first, "preview"),
        (first, "result"),
        (second, "result"),
    ]
    assert replies[0]["text"] == "Jörg\n東京"
    assert harness.starts.read_text() == "x"


def test_an_idle_process_ends_and_the_next_request_starts_another(harness):
    link = harness.connect(idle_seconds=0.05)
    link.send({})
    wait_until_gone(harness.reply()["pid"])
    link.send({})
    assert harness.reply()["event"] == "result"
    assert harness.starts.read_text() == "xx"


def test_requests_outlive_two_crashes(harness):
    link = harness.connect()
    numbers = [link.send({"fatal": 2}), link.send({})]
    assert [(it["id"], it["event"]) for it in (harness.reply(), harness.reply())] == [
        (number, "result") for number in numbers
    ]
    assert harness.starts.read_text() == "xxx"


def test_a_request_that_always_kills_the_process_is_given_up(harness):
    link = harness.connect()
    link.send({"fatal": 99})
    reply = harness.reply()
    assert (reply["event"], reply["status"], reply["noise"]) == ("crashed", 1, ["out of memory"])
    link.send({})
    assert harness.reply()["event"] == "result"
    assert harness.starts.read_text() == "xxxx"


def test_a_program_that_cannot_start_is_reported(harness, tmp_path):
    harness.connect([tmp_path / "python"]).send({})
    assert harness.reply()["event"] == "not started"


def test_closing_ends_a_process_that_does_not_read(harness):
    deaf = """import os, time
print('{"id": 1, "event": "result", "pid": %d}' % os.getpid(), flush=True)
time.sleep(600)"""
    link = harness.connect([sys.executable, "-S", "-c", deaf])
    link.send({})
    pid = harness.reply()["pid"]
    link.send({"more than a pipe holds": "x" * 5_000_000})
    link.close()
    wait_until_gone(pid)
    link.join()
    assert link.process is None
