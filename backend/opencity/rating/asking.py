"""Sending many pictures side by side, and stopping early where that only wastes money."""

import math
import threading
from collections.abc import Iterable
from queue import SimpleQueue

from opencity.errors import OpenCityError
from opencity.rating.endpoint import CHECK_KEY, Endpoint, Failure, Forbidden, excerpt
from opencity.rating.pace import Pace
from opencity.rating.question import Question
from opencity.rating.store import AnswerStore

_MOST_FAILURES_IN_A_ROW = 3
_PATIENCE = 10
"""So many answers without one rating among them show that the model does not suit the question."""


class Asking:
    """Until one answer has come, pictures go one at a time, so a wrong key gives away very few."""

    def __init__(self, endpoint: Endpoint, question: Question, store: AnswerStore, pace: Pace) -> None:
        self._endpoint, self._question, self._store, self._pace = endpoint, question, store, pace
        self._outcomes: SimpleQueue[tuple[str, str | Exception]] = SimpleQueue()
        self._under_way = self._answered = self._in_a_row = 0
        self._any_rating = any(math.isfinite(question.rating(it)) for it in store.answers.values())
        self.failures: list[Failure] = []

    def run(self, pictures: Iterable[tuple[str, bytes]], concurrency: int) -> None:
        """Store an answer to each named picture. Cancel returns at once; an error awaits those under way."""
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
        self._answered, self._in_a_row = self._answered + 1, 0
        self._any_rating |= math.isfinite(self._question.rating(answer))
        if self._answered >= _PATIENCE and not self._any_rating:
            raise no_ratings(self._answered, answer)

    def _note_failure(self, name: str, failure: Failure) -> None:
        """A rerun starts with the pictures that failed. Those that always do must not bar the way."""
        self.failures.append(failure)
        self._store.add(name, None)
        if isinstance(failure, Forbidden) and self._answered:
            return
        self._in_a_row += not (self._store.answers and name in self._store.failed_before)
        if self._in_a_row == _MOST_FAILURES_IN_A_ROW:
            raise self.unanswered()

    def unanswered(self) -> OpenCityError:
        remedy = "Check the server, and that the model takes pictures. Then run it again."
        if isinstance(self.failures[-1], Forbidden):
            remedy = f"{CHECK_KEY} If it is right, the server bars these pictures."
        return OpenCityError(self._endpoint.url, str(self.failures[-1]), remedy)


def no_ratings(count: int, example: str) -> OpenCityError:
    cause = f"none of its {count:,} answers is a rating from 0 to 10, such as “{excerpt(example)}”"
    return OpenCityError("--model", cause, "Choose another model, or word the question differently.")
