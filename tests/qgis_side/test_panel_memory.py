"""What the panel keeps in a project. This part needs no QGIS."""

import importlib
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from qgis_side.session import ROOT

NUMBERS = st.floats(-1e7, 1e7)


@pytest.fixture(scope="module")
def module():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(ROOT)
        return importlib.import_module("opencity_plugin.panel.memory")


def taught(module, phrase, clicks):
    memory = module.Memory("city", 1, module.Search(phrase, "lake", 0.3, {"min_height": 3.0}))
    memory.examples["city"] = {}
    for click in clicks:
        memory.examples_of(memory.search.subject).add(module.Example(*click))
    memory.remember()
    return memory


@given(phrase=st.text(), clicks=st.lists(st.tuples(NUMBERS, NUMBERS, st.sampled_from(["yes", "no"]))))
def test_any_question_comes_back_and_each_click_can_be_undone(module, phrase, clicks):
    memory = taught(module, phrase, clicks)
    examples = memory.examples_of(memory.search.subject)
    read = module.Memory.from_text(memory.to_text("./{}".format), lambda path: path.removeprefix("./"))
    assert (read.cloud, read.mode, read.search, read.history) == ("city", 1, memory.search, memory.history)
    assert read.examples_of(read.search.subject).items == examples.items
    for _ in clicks:
        examples.undo()
    assert not examples.can_undo()


def test_the_history_is_short_but_keeps_what_has_examples(module):
    memory = taught(module, "Pool,  pond", [(1, 2, "yes")])
    for number in range(100):
        memory.search = module.Search(f"thing {number}")
        memory.remember()
    assert len(memory.history) == module.MOST_IN_HISTORY + 1
    assert memory.recall("pool; Pond ").threshold == 0.3
    assert memory.recall("thing 0") is None


@pytest.mark.parametrize(
    "change",
    [
        {"format": 2},
        {"examples": []},
        {"examples": {"city": {"pool": [[float("nan"), 0, "yes"]]}}},
        {"examples": {"city": {"pool": [["1", 0]]}}},
        {"search": {"phrase": "pool"}},
        {"mode": float("inf")},
    ],
)
def test_a_damaged_entry_is_refused(module, change):
    content = json.loads(taught(module, "pool", []).to_text(str))
    with pytest.raises(ValueError):
        module.Memory.from_text(json.dumps(content | change), str)
