"""Sending many images side by side, within the rate limit, and stopping early where that only wastes
money.
"""

import math
import threading
import time
from collections.abc import Callable, Iterable
from queue import SimpleQueue

from opencity.errors import OpenCityError
from opencity.io.web import excerpt
from opencity.reporting import Reporter
from opencity.scoring.rating.endpoint import CHECK_KEY, Endpoint, Failure, Forbidden, RetryableError
from opencity.scoring.rating.question import RatingQuestion
from opencity.scoring.rating.store import AnswerStore

FIRST_WAIT = 1.0
"""It waits this many seconds before a second attempt. Each further one waits twice as long."""
_ATTEMPTS = 3
_ATTEMPTS_WHILE_THROTTLED = 8
"""They take over two minutes in all, as most limits count by the minute. A request turned away costs nothing.
"""
_LONGEST_WAIT = 600
_WORTH_TELLING = 10


class RateLimiter:
    """Shared by all requests: when the server tells one to wait, all wait."""

    def __init__(self, per_minute: float | None, reporter: Reporter) -> None:
        self._interval = 60 / per_minute if per_minute else 0
        self._reporter = reporter
        self._next = 0.0
        self._lock = threading.Lock()
        self._stopped = threading.Event()

    def stop(self) -> None:
        """No further request goes out."""
        self._stopped.set()

    def attempt(self, request: Callable[[], str]) -> str:
        """Return the result of `request`, tried again while its failure may pass."""
        failures = {True: 0, False: 0}
        while True:
            self._take_turn()
            try:
                return request()
            except RetryableError as failure:
                count = failures[failure.throttled] = failures[failure.throttled] + 1
                if count == (_ATTEMPTS_WHILE_THROTTLED if failure.throttled else _ATTEMPTS):
                    raise
                self._wait(
                    failure, FIRST_WAIT * 2 ** (count - 1) if failure.seconds is None else failure.seconds
                )

    def _wait(self, failure: RetryableError, seconds: float) -> None:
        if seconds > _LONGEST_WAIT:
            cause = f"{failure}, and asks for a pause of {seconds / 60:,.0f} minutes"
            raise OpenCityError("--endpoint", cause, "Run it again then.")
        if not failure.throttled and failure.seconds is None:
            self._stopped.wait(seconds)
            return
        with self._lock:
            if time.monotonic() + seconds >= max(self._next, time.monotonic()) + _WORTH_TELLING:
                self._reporter.info(f"The endpoint is busy. Waiting {seconds:.0f} s.")
            self._next = max(self._next, time.monotonic() + seconds)

    def _take_turn(self) -> None:
        while not self._stopped.is_set():
            with self._lock:
                if (early := self._next - time.monotonic()) <= 0:
                    self._next = time.monotonic() + self._interval
                    return
            self._stopped.wait(early)
        raise Failure("the run was stopped")


_MOST_FAILURES_IN_A_ROW = 3
_PATIENCE = 10
"""So many answers without one rating among them show that the model does not suit the question."""


class Asking:
    """Until one answer has come, images go one at a time, so a wrong key gives away very few."""

    def __init__(
        self, endpoint: Endpoint, question: RatingQuestion, store: AnswerStore, pace: RateLimiter
    ) -> None:
        self._endpoint = endpoint
        self._question = question
        self._store = store
        self._pace = pace
        self._outcomes: SimpleQueue[tuple[str, str | Exception]] = SimpleQueue()
        self._under_way = self._answered = self._in_a_row = 0
        self._any_rating = any(math.isfinite(question.rating(it)) for it in store.answers.values())
        self.failures: list[Failure] = []

    def run(self, pictures: Iterable[tuple[str, bytes]], concurrency: int) -> None:
        """Store an answer to each named image. Cancel returns at once; an error awaits those under way."""
        try:
            for picture in pictures:
                self._wait_until(concurrency - 1 if self._answered else 0)
                # A pool's threads would hold up the process after Cancel, until their requests timed out.
                threading.Thread(target=self._ask, args=picture, daemon=True).start()
                self._under_way += 1
            self._wait_until(0)
        except OpenCityError as error:
            self._pace.stop()
            for _ in range(self._under_way):
                self._outcomes.get()
            kept = " The answers so far are kept, and are not asked for again." if self._answered else ""
            raise OpenCityError(error.subject, error.cause, error.remedy + kept) from None
        finally:
            self._pace.stop()

    def _ask(self, name: str, jpeg: bytes) -> None:
        try:
            answer = self._pace.attempt(lambda: self._endpoint.ask(self._question.prompt, jpeg))
            self._store.add(name, answer)
            self._outcomes.put((name, answer))
        except Exception as error:
            self._outcomes.put((name, error))

    def _wait_until(self, under_way: int) -> None:
        while self._under_way > under_way or not self._outcomes.empty():
            name, outcome = self._outcomes.get()
            self._under_way -= 1
            if isinstance(outcome, str):
                self._note_answer(outcome)
            elif isinstance(outcome, Failure):
                self._note_failure(name, outcome)
            else:
                raise outcome

    def _note_answer(self, answer: str) -> None:
        self._answered = self._answered + 1
        self._in_a_row = 0
        self._any_rating |= math.isfinite(self._question.rating(answer))
        if self._answered >= _PATIENCE and not self._any_rating:
            raise no_ratings(self._answered, answer)

    def _note_failure(self, name: str, failure: Failure) -> None:
        """A rerun starts with the images that failed. Those that always do must not bar the way."""
        self.failures.append(failure)
        self._store.add(name, None)
        if isinstance(failure, Forbidden) and self._answered:
            return
        self._in_a_row += not (self._store.answers and name in self._store.failed_before)
        if self._in_a_row == _MOST_FAILURES_IN_A_ROW:
            raise self.unanswered()

    def unanswered(self) -> OpenCityError:
        remedy = "Check the server, and that the model takes images. Then run it again."
        if isinstance(self.failures[-1], Forbidden):
            remedy = f"{CHECK_KEY} If it is right, the server bars these images."
        return OpenCityError(self._endpoint.url, str(self.failures[-1]), remedy)


def no_ratings(count: int, example: str) -> OpenCityError:
    cause = f"none of its {count:,} answers is a rating from 0 to 10, such as “{excerpt(example)}”"
    return OpenCityError("--model", cause, "Choose another model, or word the question differently.")
