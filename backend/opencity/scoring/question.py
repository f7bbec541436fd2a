"""What `find` and `ask` look for: phrases, examples and a threshold, which can be saved for another cloud."""

import json
import re
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from opencity.cloud.reader import StoredCloud
from opencity.cloud.records import MismatchError, from_json
from opencity.errors import OpenCityError
from opencity.io.outputs import PathLike, check_output, write_text, writing
from opencity.options.table.finding import USUAL_THRESHOLD
from opencity.scoring.conditions import Conditions, split_conditions
from opencity.scoring.language import ENGLISH
from opencity.scoring.phrases import Phrases, Prompts, check_different, prompt_list
from opencity.scoring.vocabulary import read_vocabulary
from opencity.scoring.vocabulary import vocabulary as things_of

FORMAT = 1
MOST_BYTES = 500_000_000
_START = re.compile(rb'(\xef\xbb\xbf)?\s*\{\s*"opencity_question"')
_START_BYTES = 100
_REMEDY = "Choose a file that was saved with --save-question."
_MOST_VALUE = 4
"""An embedding has unit length, so no value of an example comes near this."""


@dataclass(frozen=True)
class Example:
    """A place that is, or is not, the thing. It serves on any cloud of the same model."""

    is_yes: bool
    fine: list[float]
    """This is its embedding at the finest level."""
    broad: list[float]
    """This is its embedding over all regions."""
    departure: list[float]
    """This is `broad` less the mean of the scene that it lies in."""
    place: str | None = None
    """This is a digest of where it lies, by which a check of the map leaves the place out."""
    spot: str | None = None
    """This is where it lies, sealed so that only a cloud of the same source can read it."""


@dataclass(frozen=True)
class Question:
    """Everything that decides which places are found.

    Example:
        >>> question = cloud.question("swimming pool", threshold=0.7)
        >>> len(cloud.find(question=question)) == len(cloud.find(question=question.save("pools.json")))
        True
    """

    positive: list[str]
    negative: list[str]
    language: str
    threshold: float
    vocabulary: list[str] = field(default_factory=list, repr=False)
    """These are the lines of the user's own vocabulary."""
    examples: list[Example] = field(default_factory=list, repr=False)
    model: str | None = field(default=None, repr=False)
    """This is the id of the model whose embeddings the examples are."""
    conditions: Conditions = field(default_factory=Conditions)

    @property
    def title(self) -> str:
        """The phrases and the conditions, as a result's name."""
        wanted = ", ".join([*self.positive, *self.conditions.words])
        return wanted + (f" (not {', '.join(self.negative)})" if self.negative else "")

    def save(self, path: PathLike) -> Path:
        """Write the question to a .json file, and return its path. Only an earlier question is replaced.

        Example:
            >>> cloud.question("tree").save("trees.json").name
            'trees.json'
        """
        output = check_question_output(path)
        write_text(output, json.dumps({"opencity_question": FORMAT, **asdict(self)}))
        return output


def check_question_output(path: PathLike) -> Path:
    """Fail now if `path` cannot be written, or holds anything but a question, which may have been edited."""
    output = check_output(path, [".json"])
    if output.exists():
        with writing(output), output.open("rb") as file:
            start = file.read(_START_BYTES)
        if start and not _START.match(start):
            raise OpenCityError(output, "this file is not a saved question", "Choose another name.")
    return output


def read_question(path: PathLike) -> Question:
    """Return the question that `Question.save` wrote."""
    try:
        with Path(path).open("rb") as file:
            content = json.loads(file.read(MOST_BYTES))
    except (OSError, ValueError, RecursionError) as error:
        cause = f"cannot be read as a question ({getattr(error, 'strerror', None) or error})"
        raise OpenCityError(path, cause, _REMEDY) from error
    version = content.pop("opencity_question", None) if isinstance(content, dict) else None
    if type(version) is not int or version < 1:
        raise OpenCityError(path, "this is not a saved question", _REMEDY)
    if version > FORMAT:
        raise OpenCityError(path, f"this question has the newer format {version}", "Update OpenCity.")
    try:
        question = from_json(Question, content, "its content")
    except MismatchError as error:
        raise _damaged(path, error) from error
    return _checked(question, path)


def _checked(question: Question, subject: object) -> Question:
    """Return `question` with tidy phrases. It may have been edited, so it is checked as typed ones are."""
    try:
        wanted, unwanted = _phrases(question.positive, question.negative, question.language or ENGLISH)
        things_of(question.vocabulary)
        question.conditions.check()
    except OpenCityError as error:
        raise _damaged(subject, error.cause) from error
    if not 0 < question.threshold < 1:
        raise _damaged(subject, "its threshold is not between 0 and 1")
    vectors = [vector for it in question.examples for vector in (it.fine, it.broad, it.departure)]
    if len({len(vector) for vector in vectors}) > 1:
        raise _damaged(subject, "its examples differ in length")
    if not all(abs(value) < _MOST_VALUE for vector in vectors for value in vector):
        raise _damaged(subject, "an example holds a value that no embedding has")
    return replace(
        question, positive=list(wanted.texts), negative=list(unwanted.texts), language=wanted.language
    )


def _damaged(subject: object, cause: object) -> OpenCityError:
    return OpenCityError(subject, f"this question is damaged ({cause})", _REMEDY)


def _phrases(positive: Prompts, negative: Prompts, language: str | None) -> tuple[Phrases, Phrases]:
    wanted = Phrases.of(positive, language)
    unwanted = Phrases.of(negative, wanted.language)
    if not wanted.texts:
        raise OpenCityError(
            "--positive", "no phrase was given", "Type what to look for, such as swimming pool."
        )
    check_different("--negative", wanted.texts, unwanted.texts, wanted.language)
    return wanted, unwanted


def _things_and_conditions(positive: Prompts, negative: Prompts) -> tuple[list[str], Conditions]:
    """Take conditions such as “higher than 3 m” out of the phrases. They hold for the whole question."""
    parts = [split_conditions(text) for text in prompt_list(positive)]
    is_clear = len({own for _, own in parts}) <= 1 and all(thing for thing, _ in parts)
    if not is_clear or any(split_conditions(text)[1] for text in prompt_list(negative)):
        cause = "a condition on height or slope goes with the thing to look for, and holds for all phrases"
        remedy = "Write “tree higher than 10 m”, or give it as an option, such as --min-height."
        raise OpenCityError("--positive", cause, remedy)
    return [thing for thing, _ in parts], parts[0][1] if parts else Conditions()


def make_question(
    cloud: StoredCloud,
    positive: Prompts,
    negative: Prompts,
    saved: "Question | PathLike | None",
    vocabulary: PathLike | None,
    language: str | None,
    threshold: float | None,
    conditions: Conditions | None = None,
) -> Question:
    """Return the question for some phrases, or the `saved` one. Its examples must suit `cloud`."""
    if not cloud.manifest.properties.pooled_levels:
        cause = "it was built by the paper's method, for which no threshold is known"
        raise OpenCityError(cloud.path, cause, "Build it with the default method, or use score.")
    if saved and (positive or negative):
        raise OpenCityError(
            "--question", "phrases were given too", "Give a saved question or phrases, not both."
        )
    if not saved:
        things, written = _things_and_conditions(positive, negative)
        wanted, unwanted = _phrases(things, negative, language)
        question = Question(
            list(wanted.texts), list(unwanted.texts), wanted.language, USUAL_THRESHOLD, conditions=written
        )
    elif isinstance(saved, Question):
        question = _checked(saved, "--question")
    else:
        question = read_question(saved)
    if question.examples and (question.model, len(question.examples[0].fine)) != (
        cloud.manifest.model.id,
        cloud.dimensions,
    ):
        cause = "the question's examples come from a cloud of another model"
        raise OpenCityError(cloud.path, cause, "Build both with the same model, or give the examples again.")
    lines = [*question.vocabulary, *(read_vocabulary(vocabulary) if vocabulary else ())]
    conditions = question.conditions.updated(conditions or Conditions())
    conditions.check()
    conditions.check_cloud(cloud)
    return replace(
        question, threshold=threshold or question.threshold, vocabulary=lines, conditions=conditions
    )
