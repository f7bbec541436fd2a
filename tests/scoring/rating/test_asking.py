"""Requests to a server that misbehaves in every usual way."""

import email.utils
import threading
import time
from contextlib import closing

import httpx2
import numpy as np
import pytest

from opencity import OpenCityError
from opencity.reporting import Reporter
from opencity.scoring.rating.asking import Asking, RateLimiter
from opencity.scoring.rating.endpoint import Endpoint, key_for
from opencity.scoring.rating.question import RatingQuestion
from opencity.scoring.rating.store import AnswerStore
from support.server import KEY, Reply, Server, fails, says

pytestmark = pytest.mark.slow


def ask(address, pictures=6, concurrency=1, timeout=20, per_minute=None):
    """The stored answers by image, and the causes of the failures."""
    with closing(Endpoint(address, "model", None, timeout)) as endpoint:
        asking = Asking(
            endpoint,
            RatingQuestion.of("How green?", None),
            AnswerStore("test"),
            RateLimiter(per_minute, Reporter()),
        )
        asking.run(((str(number), bytes([number])) for number in range(pictures)), concurrency)
    return AnswerStore("test").answers, [str(failure) for failure in asking.failures]


def refusal(address, **options):
    with pytest.raises(OpenCityError) as caught:
        ask(address, **options)
    assert KEY[:10] not in str(caught.value)
    return str(caught.value)


@pytest.mark.parametrize("ending", ["", "/", "/chat/completions", " "])
def test_the_request(server, ending):
    assert ask(server.address + ending, 1) == ({"0": "0"}, [])
    (request,) = server.requests
    assert (request.path, request.headers["Authorization"]) == ("/v1/chat/completions", f"Bearer {KEY}")
    assert (set(request.body), request.picture) == ({"model", "messages"}, "data:image/jpeg;base64,AA==")


def test_another_programs_key_is_never_sent(server, monkeypatch):
    monkeypatch.delenv("OPENCITY_API_KEY")
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    ask(server.address, 1)
    assert "Authorization" not in server.requests[0].headers


def test_requests_run_side_by_side_after_the_first(server):
    together = threading.Barrier(3, timeout=20)
    server.answer = lambda request: says(str(together.wait()) if request.number else "5")
    assert len(ask(server.address, 7, concurrency=3)[0]) == 7
    assert server.most_open == 3


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (fails(401, f"Incorrect API key provided: {KEY[:12]}***"), "401 Unauthorized. Check the key"),
        (fails(403, f"{KEY} may not use this model"), "(*** may not use this model)"),
        (fails(404, "The model does not exist"), "(The model does not exist). Check the model's name"),
        (fails(429, "Quota exceeded", "insufficient_quota"), "Add credit"),
        (fails(429, headers={"Retry-After": 7200}), "a pause of 120 minutes"),
    ],
)
def test_a_hopeless_server_gets_one_picture(server, reply, words):
    server.answer = lambda request: reply
    assert words in refusal(server.address, concurrency=4)
    assert len(server.requests) == 1


@pytest.mark.parametrize("status", [301, 302, 303, 307, 308])
def test_no_redirect_is_followed(server, status):
    with Server() as other:
        server.answer = lambda request: Reply(b"", status, {"Location": f"{other.address}?key={KEY}"})
        assert f"it redirects to {other.address}." in refusal(server.address)
        assert not other.requests


def test_a_proxy_is_used_except_for_this_computer(server, monkeypatch):
    with Server() as proxy:
        monkeypatch.delenv("OPENCITY_API_KEY")
        for name in "http_proxy", "HTTP_PROXY":
            monkeypatch.setenv(name, proxy.address.removesuffix("/v1"))
        for name in "no_proxy", "NO_PROXY":
            monkeypatch.delenv(name, raising=False)
        ask(server.address, 1)
        assert (len(server.requests), len(proxy.requests)) == (1, 0)
        monkeypatch.setattr("opencity.io.web.on_this_computer", lambda url: False)
        ask(server.address, 1)
        assert (len(server.requests), len(proxy.requests)) == (1, 1)


@pytest.mark.parametrize(
    ("address", "in_clear"),
    [
        ("http://chat.example/v1", True),
        ("http://192.0.2.7:8000/v1", True),
        ("http://[2001:db8::1]/v1", True),
        ("http://localhost.example/v1", True),
        ("http://127.0.0.1.example/v1", True),
        ("https://chat.example/v1", False),
        ("http://localhost:8000/v1", False),
        ("http://LOCALHOST/v1", False),
        ("http://127.0.0.1:8000/v1", False),
        ("http://[::1]:8000/v1", False),
    ],
)
def test_the_key_does_not_cross_a_network_unencrypted(monkeypatch, address, in_clear):
    """The address is only parsed: no client is made, and nothing is sent."""
    monkeypatch.setenv("OPENCITY_API_KEY", KEY)
    if in_clear:
        with pytest.raises(OpenCityError, match="unencrypted"):
            key_for(httpx2.URL(address))
    else:
        assert key_for(httpx2.URL(address)) == KEY
    monkeypatch.delenv("OPENCITY_API_KEY")
    assert key_for(httpx2.URL(address)) == ""


@pytest.mark.parametrize(
    "form", ["", KEY, "{host}/v1", "ftp://{host}", f"http://me:{KEY}@{{host}}", f"http://{{host}}?k={KEY}"]
)
def test_a_wrong_address_is_not_quoted(server, form):
    assert refusal(form.format(host=f"127.0.0.1:{server.server_port}")).startswith("`endpoint`: ")
    assert not server.requests


@pytest.mark.parametrize("pasted", [f" {KEY}\r\n", f'"{KEY}"', f"Bearer {KEY}"])
def test_a_key_as_people_paste_it(server, monkeypatch, pasted):
    monkeypatch.setenv("OPENCITY_API_KEY", pasted)
    ask(server.address, 1)
    assert server.requests[0].headers["Authorization"] == f"Bearer {KEY}"


def test_a_garbled_key_is_not_quoted(server, monkeypatch):
    monkeypatch.setenv("OPENCITY_API_KEY", f"{KEY}\né")
    assert "characters that no key has" in refusal(server.address)


def test_a_key_in_an_answer_is_not_stored(server):
    server.answer = lambda request: says(request.headers["Authorization"])
    assert ask(server.address, 1)[0] == {"0": "Bearer ***"}


def test_a_server_that_is_down(server):
    server.__exit__()
    assert "cannot be reached" in refusal(server.address)


@pytest.mark.parametrize("form", ["seconds", "milliseconds", "date"])
def test_429_is_waited_out(server, form):
    headers = {
        "seconds": {"Retry-After": 0.3},
        "milliseconds": {"retry-after-ms": 300, "Retry-After": 7200},
        "date": {"Retry-After": email.utils.formatdate(until := int(time.time()) + 2, usegmt=True)},
    }[form]
    server.answer = lambda request: says("5") if request.number else fails(429, headers=headers)
    assert ask(server.address, 1) == ({"0": "5"}, [])
    first, second = server.requests
    assert time.time() >= until if form == "date" else second.time - first.time >= 0.3


def test_429_holds_back_the_other_requests_too(server):
    def answer(request):
        if request.number == 1:
            return fails(429, headers={"Retry-After": 1})
        return says("5", delay=0.5 if request.number == 2 else 0)

    server.answer = answer
    assert len(ask(server.address, 5, concurrency=2)[0]) == 5
    assert min(request.time for request in server.requests[3:]) >= server.requests[1].time + 1


def test_requests_a_minute(server):
    start = time.monotonic()
    ask(server.address, 4, concurrency=4, per_minute=600)
    assert (np.array([request.time for request in server.requests]) - start >= [0, 0.1, 0.2, 0.3]).all()


@pytest.mark.parametrize("trouble", [fails(429), fails(500), Reply(b"<html>", 503), None])
def test_passing_trouble_is_tried_again(server, trouble):
    server.answer = lambda request: trouble if request.number in (1, 2) else says("5")
    assert ask(server.address, 3) == ({"0": "5", "1": "5", "2": "5"}, [])


@pytest.mark.parametrize(
    ("trouble", "attempts", "words"),
    [
        (fails(500, "Out of\x1b memory"), 3, "500 Internal Server Error (Out of memory)"),
        (fails(429), 8, "429 Too Many Requests"),
        (fails(400, "This model takes no images"), 1, "takes no images"),
        (Reply(b"<html>Log in</html>"), 1, "no chat completion"),
        (Reply({"choices": []}), 1, "no chat completion"),
        (Reply(b"[" * 100_000), 1, "no chat completion"),
        (says("5" * 2_000_000), 1, "longer than 1 MB"),
    ],
)
def test_lasting_trouble_costs_one_picture_or_stops_the_run(server, trouble, attempts, words):
    server.answer = lambda request: trouble if request.picture.endswith("AQ==") else says("5")
    answers, (failure,) = ask(server.address, 3)
    assert (list(answers), len(server.requests)) == (["0", "2"], 2 + attempts) and words in failure
    server.requests.clear()
    AnswerStore("test").path.unlink()
    server.answer = lambda request: trouble
    assert words in refusal(server.address, concurrency=4)
    assert len(server.requests) == 3 * attempts


@pytest.mark.parametrize("slow", [says("5", delay=30), says("5", drip=0.05)])
def test_a_time_out_is_no_answer(server, slow):
    server.answer = lambda request: slow
    assert ask(server.address, 1, timeout=0.1) == ({}, ["no answer came within --timeout, 0.1 s"])


@pytest.mark.parametrize(
    "reply", [says(None), says("1", "length"), says("5", "content_filter"), fails(400, code="content_filter")]
)
def test_a_filtered_or_cut_off_answer_is_stored_as_empty(server, reply):
    server.answer = lambda request: reply
    assert ask(server.address, 1) == ({"0": ""}, [])


def test_a_model_that_never_rates_is_not_paid_for_long(server):
    server.answer = lambda request: says("A fine city.")
    assert "none of its 10 answers is a rating from 0 to 10, such as “A fine city.”" in refusal(
        server.address, pictures=100
    )
    assert len(server.requests) == 10


def test_answers_under_way_are_kept_when_the_run_stops(server):
    replies = [says("1"), says("2", delay=0.3), fails(402)]
    server.answer = lambda request: replies[request.number]
    assert "are kept" in refusal(server.address, concurrency=2)
    assert sorted(AnswerStore("test").answers.values()) == ["1", "2"]


def test_pictures_that_always_fail_do_not_stop_a_rerun(server):
    server.answer = lambda request: says("5") if request.number in (0, 8) else fails(400)
    assert "400 Bad Request" in refusal(server.address)
    answers, failures = ask(server.address, 5)
    assert (list(answers), len(failures)) == (["0", "4"], 4)


def test_a_cut_off_line_loses_only_itself(server):
    ask(server.address, 3)
    path = AnswerStore("test").path
    path.write_bytes(path.read_bytes()[:-3] + b"\0\xff")
    AnswerStore("test").add("new", "7")
    assert AnswerStore("test").answers == {"0": "0", "1": "1", "new": "7"}


@pytest.mark.parametrize(
    "body",
    [
        {"error": {"message": "Overloaded", "code": 502}},
        {"error": "Overloaded"},
        [{"error": {"message": "Overloaded", "code": 503, "status": "UNAVAILABLE"}}],
        {"errors": [{"message": "Overloaded"}]},
        {"object": "error", "message": "Overloaded"},
        {"choices": [{"message": {"content": ""}, "error": {"message": "Overloaded", "code": 502}}]},
        {"choices": [{"message": {"content": "7"}, "finish_reason": "error"}], "error": "Overloaded"},
    ],
)
def test_an_error_under_status_200_is_tried_again_and_never_stored(server, body):
    server.answer = lambda request: Reply(body)
    answers, (failure,) = ask(server.address, 1)
    assert (answers, len(server.requests)) == ({}, 3) and "(Overloaded)" in failure
    server.answer = lambda request: Reply(body) if len(server.requests) < 5 else says("5")
    assert ask(server.address, 1) == ({"0": "5"}, [])


@pytest.mark.parametrize("error", [{"code": 429}, {"code": "429"}, {"code": "rate_limit_exceeded"}])
def test_429_under_status_200_is_waited_out(server, error):
    busy = Reply({"choices": [{"message": {}, "error": error}]}, headers={"Retry-After": 0.05})
    server.answer = lambda request: busy if request.number < 5 else says("5")
    assert ask(server.address, 1) == ({"0": "5"}, [])
    assert np.diff([request.time for request in server.requests]).min() >= 0.05


@pytest.mark.parametrize("barred", [{0}, {1, 2, 3, 4}])
def test_403_for_a_picture_skips_it(server, barred):
    server.answer = lambda request: fails(403, "Input flagged") if request.number in barred else says("5")
    answers, failures = ask(server.address)
    assert set(map(int, answers)) == set(range(6)) - barred
    assert failures == ["it answered 403 Forbidden (Input flagged)"] * len(barred)


def test_403_for_every_picture_points_at_the_key(server):
    server.answer = lambda request: fails(403)
    assert "Check the key" in refusal(server.address, pictures=50, concurrency=4)
    assert len(server.requests) == 3


def test_an_error_in_a_list_is_shown(server):
    server.answer = lambda request: Reply([{"error": {"code": 400, "message": "Unknown field"}}], 400)
    assert "400 Bad Request (Unknown field)" in refusal(server.address)


def test_an_empty_answer_of_unknown_cause_is_asked_again(server):
    AnswerStore("test").path.write_text('\n["0", ""]\n["1", "7"]')
    AnswerStore("test").add("2", "")
    assert AnswerStore("test").answers == {"1": "7", "2": ""}
