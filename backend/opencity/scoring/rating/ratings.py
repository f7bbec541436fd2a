"""The ratings of a cloud's views: those that are stored, those to ask for, and those that are left out."""

import math
from collections.abc import Sequence

from opencity.cloud.reader import StoredCloud
from opencity.errors import OpenCityError
from opencity.io.web import excerpt
from opencity.reporting import Reporter
from opencity.scoring.rating.asking import Asking, no_ratings
from opencity.scoring.rating.endpoint import Endpoint
from opencity.scoring.rating.pictures import View
from opencity.scoring.rating.question import RatingQuestion
from opencity.scoring.rating.store import AnswerStore


def open_store(cloud: StoredCloud, server: Endpoint, asked: RatingQuestion) -> AnswerStore:
    origin = cloud.manifest.source
    recipe = cloud.manifest.recipe()
    placed = {name: recipe[name] for name in vars(origin.options) if name in recipe}
    return AnswerStore(
        [str(server.url), server.settings, asked.prompt, origin.fingerprint, origin.resolution, placed]
    )


def announce(
    new: int, views: int, most: int, server: Endpoint, asked: RatingQuestion, reporter: Reporter
) -> None:
    if asked.caveat:
        reporter.warn(asked.caveat)
    reporter.info(f"The question: {' '.join(asked.prompt.split())}")
    reporter.info(f"Images to send to {server.url}: {new:,}. Answered earlier: {views - new:,}.")
    if new > most:
        cause = f"{new:,} images would be sent, and at most {most:,} may be, so none was"
        raise OpenCityError("--max-pictures", cause, "Raise it, or rate a part with --extent.")


def read_ratings(
    views: Sequence[View], store: AnswerStore, asked: RatingQuestion, asking: Asking, reporter: Reporter
) -> dict[str, float]:
    """Return the ratings by the view's key. Those without a rating are left out, and reported."""
    answers = {view.key: store.answers[view.picture] for view in views if view.picture in store.answers}
    ratings = {key: rating for key, it in answers.items() if math.isfinite(rating := asked.rating(it))}
    unreadable = [answer for key, answer in answers.items() if key not in ratings]
    if not ratings:
        raise no_ratings(len(unreadable), unreadable[0]) if unreadable else asking.unanswered()
    if unreadable:
        reporter.warn(
            f"{len(unreadable):,} of {len(views):,} views are left out, as their answer is a refusal or no "
            f"rating from 0 to 10. One reads: “{excerpt(max(unreadable, key=bool))}”"
        )
    if asking.failures:
        reporter.warn(
            f"{len(asking.failures):,} of {len(views):,} views are left out, as the endpoint failed: "
            f"{asking.failures[-1]}. Run it again to send only those."
        )
    if len(ratings) > 1 and len(set(ratings.values())) == 1:
        reporter.warn(f"The model gave every view {max(ratings.values()):g}, so the map tells nothing.")
    return ratings
