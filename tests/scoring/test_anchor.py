"""What the style of `score` makes bright, with the real model."""

from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest

import opencity
from opencity.reporting import Reporter
from opencity.scoring.anchor import score_anchor
from opencity.scoring.query import Query, Scorer


@pytest.fixture
def cloud(town_cloud):
    return opencity.open_cloud(town_cloud)


def brightness(raster):
    renderer = ElementTree.fromstring(raster.style()).find(".//rasterrenderer")
    ends = [float(renderer.get(end)) for end in ("classificationMin", "classificationMax")]
    scores = raster.read(1)
    return np.interp(scores[np.isfinite(scores)], ends, [0, 1])


def anchor_of(cloud, query, levels=None, cell_size=1):
    return score_anchor(Scorer.of(query, cloud, levels, Reporter()), cloud, cell_size)


@pytest.mark.parametrize(("phrase", "language"), [("volcano", "en"), ("glacier", "en"), ("Vulkan", "de")])
def test_an_absent_thing_stays_dark(cloud, phrase, language):
    assert (brightness(cloud.score(phrase, language=language)) > 0.5).mean() < 0.001


@pytest.mark.parametrize("query", [{"positive": "tree"}, {"preset": "building"}, {"preset": "noise"}])
def test_what_is_there_is_bright_and_not_saturated(cloud, query):
    cells = brightness(cloud.score(**query))
    assert (cells > 0.5).mean() > 0.02
    assert (cells == 1).mean() < 0.002


def test_the_anchor_is_equation_2_at_the_measured_leads(cloud):
    """There are nine background words."""
    one = np.exp([0.01, 0.09])
    four = 4 * np.exp([0.005, 0.045])
    assert anchor_of(cloud, Query.of("pool")) == pytest.approx(one / (one + 9))
    assert anchor_of(cloud, Query.of(["pool", "pond", "sea", "canal"])) == pytest.approx(four / (four + 9))


def test_there_is_no_anchor_where_leads_were_not_measured(cloud):
    tree = Query.of("tree")
    assert anchor_of(cloud, Query.of("flat roof", "pitched roof", among="all")) is None
    assert anchor_of(cloud, Query.of("no trees")) is None
    assert anchor_of(cloud, tree, levels=[0]) is None
    assert anchor_of(cloud, tree, cell_size=11) is None
    scorer = Scorer.of(tree, cloud, None, Reporter())
    for change in {"method": "paper"}, {"model": replace(cloud.manifest.model, id="another")}:
        assert score_anchor(scorer, replace(cloud, manifest=replace(cloud.manifest, **change))) is None
