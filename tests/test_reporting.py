import io
import json

from opencity import reporting
from opencity.encoders import hub


def test_the_time_left_ignores_earlier_stages_and_resumed_work(monkeypatch):
    stream, now = io.StringIO(), [0.0]
    monkeypatch.setattr(reporting.time, "monotonic", lambda: now[0])
    reporter = reporting.JsonReporter(stream)
    for now[0], fraction in [
        (0, 0.5),
        (1, 1),
        (2, 0.01),
        (2.1, 0.5),
        *((2 + n, 0.5 + n / 100) for n in range(1, 21)),
    ]:
        reporter.progress("Building", fraction)
    assert json.loads(stream.getvalue().splitlines()[-1])["seconds_left"] == 30


def test_a_slow_download_is_logged_on_a_terminal(monkeypatch, capsys):
    monkeypatch.setattr(hub, "_SECONDS_BETWEEN_LINES", 0)
    with hub._bar(reporting.TerminalReporter())(total=9e6, initial=1e6) as bar:
        bar.update(2e6)
    assert capsys.readouterr().err == "3 of 9 MB\n"


def test_stages_nest(log):
    reading, working = log.split(1, 3)
    first, second = working.split(1, 2)
    for stage in (reading, first, second):
        assert list(stage.track("ab", "Stage")) == ["a", "b"]
    assert log.fractions == [0, 0.125, 0.25, 0.25, 0.375, 0.5, 0.5, 0.75, 1]
