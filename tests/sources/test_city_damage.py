"""A damaged city model either loads within the contract or gets a clear error."""

from collections import defaultdict
from copy import deepcopy
from unittest.mock import Mock
from xml.etree import ElementTree

import pytest

from opencity.sources.citymodel import cityjson, gml, shape
from sources import test_city_dialects as dialects
from sources.test_damage import load_or_refuse, survives, with_odd_bytes, with_odd_value

pytestmark = pytest.mark.slow

ODD_TEXTS = ["", "0", "-1", "nan 1", "x", "#all", "#p0", "1e308 0 0", "0 0 0 0", "0 " * 12, "1e300 " * 16]


def with_odd_element(sound, random):
    """The XML stays well-formed, while an element is dropped, copied or renamed, or a value changes."""
    root = ElementTree.fromstring(sound.replace(b":", b"__"))
    kinds = defaultdict(list)
    for parent in root.iter():
        for child in parent:
            kinds[child.tag].append((parent, child))
    for _ in range(random.randint(1, 3)):
        (parent, element), (_, other) = (random.choice(random.choice(list(kinds.values()))) for _ in range(2))
        change = random.randrange(5)
        if change == 0:
            parent[:] = [child for child in parent if child is not element]
        elif change == 1:
            element.append(deepcopy(other))
        elif change == 2:
            element.tag = other.tag
        elif change == 3 and element.attrib:
            element.set(random.choice(list(element.attrib)), random.choice(ODD_TEXTS))
        else:
            element.text = random.choice(ODD_TEXTS)
    return ElementTree.tostring(root).replace(b"__", b":")


@pytest.mark.parametrize(
    ("write", "pattern", "spoil"),
    [
        (dialects.version_2, "*.gml", with_odd_bytes),
        (dialects.gzipped, "*.gz", with_odd_bytes),
        (dialects.relief_of_triangles, "*.pgw", with_odd_bytes),
        (dialects.json_sequence, "*.jsonl", with_odd_bytes),
        (dialects.version_3, "*.gml", with_odd_element),
        (dialects.levels_and_things_that_are_not_shown, "*.gml", with_odd_element),
        (dialects.implicit_geometry, "*.gml", with_odd_element),
        (dialects.georeferenced_inline, "*.gml", with_odd_element),
        (dialects.projected_by_a_matrix, "*.gml", with_odd_element),
        (dialects.themes, "*.gml", with_odd_element),
        (dialects.json_parts_levels_and_semantics, "*.cityjson", with_odd_value),
        (dialects.json_template, "*.json", with_odd_value),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_damage(folder, write, pattern, spoil):
    survives(folder, write, pattern, spoil)


@pytest.mark.parametrize("bug", [TypeError, KeyError, IndexError, ValueError])
@pytest.mark.parametrize(
    ("write", "module", "function"),
    [
        (dialects.version_2, gml, "numbers"),
        (dialects.version_2, shape, "triangulate"),
        (dialects.json_2, cityjson, "_level"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bug_in_a_reader_is_not_called_damage(folder, monkeypatch, write, module, function, bug):
    monkeypatch.setattr(module, function, Mock(side_effect=bug("planted")))
    with pytest.raises(bug, match="planted"):
        load_or_refuse(write(folder))
