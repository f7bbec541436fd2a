"""Pooling, models and validation, on made-up features whose answers are known."""

import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from opencity import OpenCityError
from opencity.analysis.labels.values import Labels
from opencity.analysis.learning.design import Design
from opencity.analysis.learning.inputs import INPUTS, Inputs
from opencity.analysis.learning.learners import NEAREST, Candidates, Learner, candidates
from opencity.analysis.learning.models import (
    fit_dummy,
    fit_logistic,
    fit_neighbours,
    fit_ridge,
    fit_roots,
    nearest,
)
from opencity.analysis.learning.trained import load_model
from opencity.analysis.learning.trees import fit_trees, tree_settings
from opencity.analysis.learning.uncertainty import AreaOfApplicability, Interval
from opencity.analysis.learning.validation import Samples, cv_summary, gaps, validate
from opencity.analysis.report.verdict import cautions, verdict
from opencity.cloud.margins import with_margin
from opencity.geometry import Box
from opencity.reporting import Reporter

pytestmark = pytest.mark.slow

STORED = Path(__file__).with_name("stored")


@pytest.mark.parametrize("rows", [8, 60])
def test_ridge_agrees_with_scikit_learn(rows):
    rng = np.random.default_rng(0)
    features, values = rng.normal(3, 2, (rows, 20)), rng.normal(1900, 50, rows)
    expected = make_pipeline(StandardScaler(), Ridge(10)).fit(features, values).predict(features)
    columns = Design(features, Inputs(20)).linear(Inputs(20), False, 10)
    model = columns.unfolded(fit_ridge(columns[np.arange(rows)], Labels(values), 10))
    np.testing.assert_allclose(model(features)[:, 0], expected, atol=1e-3)
    assert set(model(1e6 * features)[:, 0]) <= {values.min(), values.max()}


def test_a_model_of_roots_follows_a_square_and_keeps_the_labels_sum():
    rng = np.random.default_rng(0)
    features = np.linspace(0, 10, 200)[:, None]
    exact = 7 + features[:, 0] ** 2
    np.testing.assert_allclose(fit_roots(features, Labels(exact), 1e-6)(features)[:, 0], exact, rtol=1e-5)
    noisy = exact * rng.lognormal(0, 0.7, 200)
    assert fit_roots(features, Labels(noisy), 100)(features).sum() == pytest.approx(noisy.sum())


@given(st.integers(0, 10**6), st.integers(1, 30), st.sampled_from([3, 40]))
def test_nearest_agrees_with_every_distance_worked_out(seed, rows, columns):
    rng = np.random.default_rng(seed)
    reference, queries = np.split(rng.normal(1, 0.001, (rows + 7, columns)).astype(np.float32), [rows])
    exact = cdist(queries, reference)
    distances, found = nearest(reference, queries, 5)
    np.testing.assert_allclose(np.sort(distances), np.sort(exact)[:, :5], rtol=1e-4)
    np.testing.assert_allclose(distances, np.take_along_axis(exact, found, 1), rtol=1e-4)


def test_knn_is_the_plain_mean_of_five():
    model = fit_neighbours(np.arange(8.0)[:, None], Labels(np.arange(8.0) ** 2))
    assert model(np.array([[0.0], [6.9]]))[:, 0].tolist() == [30 / 5, 135 / 5]


@pytest.mark.parametrize("present", [[2], [0, 2], [0, 1, 3]])
def test_a_class_missing_from_training_gets_no_probability(present):
    values = np.repeat(present, 20).astype(float)
    features = np.eye(4)[values.astype(int)]
    for fit in partial(fit_logistic, penalty=10), partial(fit_ridge, penalty=10), fit_neighbours, fit_dummy:
        probabilities = fit(features, Labels(values, tuple("abcd")))(features)
        np.testing.assert_allclose(probabilities[:, present].sum(axis=1), 1)
        assert fit is fit_dummy or (probabilities.argmax(axis=1) == values).all()


def test_stored_trees_give_lightgbms_expected_value_and_it_never_enters_this_process(tmp_path):
    rng = np.random.default_rng(0)
    features = rng.random((300, 4), np.float32)
    values = 100 * features[:, 0] + 30 * features[:, 1]
    bins = values.argsort().argsort() // 60
    np.savez(tmp_path / "in.npz", features=features, bins=bins)
    script = (
        "import lightgbm, numpy as np; f, b = np.load('in.npz').values();"
        f"model = lightgbm.LGBMClassifier(verbosity=-1, n_jobs=1, **{tree_settings(4)}).fit(f, b);"
        "np.save('out.npy', model.predict_proba(f[:, ::-1]))"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    expected = np.load(tmp_path / "out.npy") @ np.sort(values).reshape(5, 60).mean(axis=1)
    model = fit_trees(features, Labels(values))
    np.testing.assert_allclose(model(features[:, ::-1])[:, 0], expected, rtol=1e-4)
    assert "lightgbm" not in sys.modules


def test_an_interval_is_the_conformal_rank_of_the_errors():
    # Of 19 errors, 90% needs the ⌈0.9 · 20⌉ = 18th.
    interval = Interval.fit(np.zeros(19), np.arange(1.0, 20))
    np.testing.assert_allclose(interval.ends(np.array([5.0, 100])), [[0, 82], [23, 118]])


def test_intervals_widen_with_the_value_and_still_cover():
    rng = np.random.default_rng(0)
    estimates = rng.uniform(100, 1000, 4000)
    truth = estimates * rng.normal(1, 0.1, 4000)
    low, high = Interval.fit(estimates[:2000], truth[:2000]).ends(estimates)
    covered, new = (low <= truth) & (truth <= high), np.arange(4000) >= 2000
    for part in (estimates < 550, estimates >= 550):
        assert 0.85 < covered[part & new].mean() < 0.95


def test_only_what_lies_beyond_the_held_out_labels_is_unfamiliar():
    features = np.random.default_rng(0).normal([1, 0, 0], 0.05, (200, 3))
    familiar = AreaOfApplicability.fit(features, np.arange(200) % 5)
    assert familiar.excludes(np.array([[0.5, 0.01, 0], [1, 1, 0]])).tolist() == [False, True]


def smooth(xy, count, rng):
    """Random fields with a correlation length of 45 m."""
    knots = rng.uniform(-100, 600, (400, 2))
    return np.exp(-((xy[:, None] - knots) ** 2).sum(axis=2) / 45**2) @ rng.standard_normal((400, count))


def study(features, values, xy, learners=None, classes=(), model="auto"):
    """`features` are embeddings, or a design with further inputs."""
    design = features if isinstance(features, Design) else Design(features, Inputs(features.shape[1]))
    samples = Samples.clustered(design.embeddings, Labels(values, classes), np.pad(xy, ((0, 0), (0, 1))), 0)
    offered = Candidates(learners) if learners else candidates(model, design, bool(classes))
    validation = validate(samples, offered, 0, Reporter())
    return validation, cv_summary(validation) | {"saved_model": False, "covered": 0, "unfamiliar": 0}


def test_features_that_only_reveal_the_place_fool_the_random_split_and_not_the_headline():
    reports = []
    for rng in map(np.random.default_rng, range(5)):
        xy = rng.uniform(0, 500, (400, 2))
        reports.append(study(smooth(xy, 60, rng), smooth(xy, 1, rng)[:, 0], xy)[1])
    assert np.mean([report["random"]["spearman"] for report in reports]) > 0.5
    assert np.mean([report["spatial"]["spearman"] for report in reports]) < 0.2
    assert sum("The images add nothing" in " ".join(cautions(report)) for report in reports) >= 4


def test_a_real_link_is_found_and_its_intervals_hold():
    rng = np.random.default_rng(0)
    xy, features = rng.uniform(0, 500, (300, 2)), rng.standard_normal((300, 60))
    validation, report = study(features, features.sum(axis=1) + rng.standard_normal(300), xy)
    assert report["spatial"]["spearman"] > 0.9 and report["model"].startswith("linear")
    assert 0.85 <= report["spatial"]["coverage"] <= 0.95
    assert report["more_labels_help"] and cautions(report) == []
    assert [len(trial.train) for trial in validation.random] == [90] * 5
    report["gaps"] = gaps(validation, np.array([[250, 250, 0], *[[5000, 0, 0]] * 3]))
    assert verdict(report)[2].startswith("25% of the new predictions")


def test_probabilities_that_promise_too_much_get_a_caution():
    rng = np.random.default_rng(0)
    xy, classes = rng.uniform(0, 500, (60, 3)), rng.integers(2, size=60)
    sure = [Learner("sure", lambda *_: lambda rows: rows)]
    for guesses, cautioned in ((classes, False), (rng.permutation(classes), True)):
        samples = Samples.clustered(np.eye(2)[guesses], Labels(classes * 1.0, ("a", "b")), xy, 0)
        report = cv_summary(validate(samples, Candidates(sure), 0, Reporter()))
        report |= {"saved_model": False, "covered": 0, "unfamiliar": 0}
        assert any("probabilities are too high" in line for line in cautions(report)) == cautioned
        assert "100% sure on average" in verdict(report)[2]


def random_design(count, rng, phrases=None):
    inputs = Inputs(40, INPUTS, 50)
    return Design(rng.standard_normal((count, inputs.width), np.float32), inputs, phrases)


def test_a_districts_own_labels_never_shape_its_inputs_estimates_or_intervals():
    rng = np.random.default_rng(0)
    xy, design = rng.uniform(0, 500, (100, 2)), random_design(100, rng, np.eye(40)[:2])
    values = design.rows[:, 0] + rng.standard_normal(100)
    before = study(design, values, xy)[0].spatial[0]
    values[before.test] = 1000 * design.inputs.part(design.rows, "heights")[before.test, 0]
    after = study(design, values, xy)[0].spatial[0]
    assert after.learner.inputs == before.learner.inputs
    np.testing.assert_array_equal(after.estimates["model"], before.estimates["model"])
    np.testing.assert_array_equal(after.half_widths, before.half_widths)


@pytest.mark.parametrize(
    ("part", "needed", "classes"),
    [
        ("covers", {"covers"}, ()),
        ("heights", {"height"}, ("low", "high")),
        ("sizes", {"size"}, ()),
        ("views round", {"surroundings"}, ()),
        ("heights round", {"surroundings", "height"}, ()),
    ],
)
def test_validation_finds_the_input_that_holds_the_answer(part, needed, classes):
    rng = np.random.default_rng(0)
    design = random_design(200, rng)
    values = design.inputs.part(design.rows, part)[:, 1] + 0.1 * rng.standard_normal(200)
    values = 1.0 * (values > 0) if classes else values
    validation, report = study(design, values, rng.uniform(0, 500, (200, 2)), classes=classes)
    assert needed <= set(report["inputs"]) and len(report["inputs"]) <= len(needed) + 2
    assert report["spatial"]["accuracy" if classes else "spearman"] > 0.85

    learner = validation.learner
    rows = design.inputs.narrowed(design.rows, learner.columns.inputs)
    fitted = validation.samples.estimate(learner, np.arange(200), np.arange(200))
    np.testing.assert_allclose(validation.samples.fit(learner)(rows), fitted, atol=1e-4)


def test_trees_split_descriptors_and_apply_to_rows_of_the_inputs():
    design = random_design(300, np.random.default_rng(0))
    high = design.inputs.part(design.rows, "heights round")[:, 0] > 0
    samples = Samples(design.embeddings, Labels(1.0 * high, ("low", "high")), None, np.zeros(300))
    model = samples.fit(candidates("lightgbm", design, True).learners[1])
    other = random_design(300, np.random.default_rng(1))
    expected = other.inputs.part(other.rows, "heights round")[:, 0] > 0
    assert (model(other.rows).argmax(axis=1) == expected).mean() > 0.95


def test_a_phrase_carries_a_model_of_few_labels_and_a_wrong_one_does_not_flatter():
    rng = np.random.default_rng(0)
    xy, features = rng.uniform(0, 500, (20, 2)), rng.standard_normal((20, 200), np.float32)
    right, wrong = rng.standard_normal((2, 1, 200))
    values = features @ right[0] + rng.standard_normal(20)
    helped, misled = (study(Design(features, Inputs(200), it), values, xy)[1] for it in (right, wrong))
    assert helped["inputs"] == ["image", "phrases"] and helped["spatial"]["spearman"] > 0.85
    assert misled["spatial"]["spearman"] < 0.5 and not misled["spatial"]["pictures_help"]


def test_a_learner_gives_way_only_to_a_gain_that_luck_would_not_explain():
    usual, lucky, better = (Learner(name, fit_dummy) for name in ("usual", "lucky", "better"))
    losses = {usual: np.full(20, 2.0), lucky: np.tile([0.0, 3], 10), better: np.tile([1.7, 1.9], 10)}
    assert Candidates([usual, lucky]).best(losses.get) is usual
    assert Candidates([usual, lucky, better]).best(losses.get) is better
    assert Candidates([usual, lucky]).best(lambda it: np.tile(losses[it], 10)) is lucky


def test_many_useless_inputs_do_not_flatter():
    found = []
    for rng in map(np.random.default_rng, range(4)):
        design = random_design(40, rng, rng.standard_normal((3, 40)))
        found.append(study(design, rng.standard_normal(40), rng.uniform(0, 500, (40, 2)))[1]["spatial"])
    assert np.mean([it["spearman"] for it in found]) < 0.1 and not any(it["pictures_help"] for it in found)


def test_choosing_among_many_useless_learners_does_not_flatter():
    rng = np.random.default_rng(0)
    xy, features, values = (
        rng.uniform(0, 500, (60, 2)),
        rng.standard_normal((60, 300)),
        rng.standard_normal(60),
    )
    guesses = [Learner(str(c), lambda *_, c=c: lambda rows: rows[:, [c]]) for c in range(300)]
    validation, report = study(features, values, xy, guesses)
    flattering = np.abs(features[:, int(validation.learner.name)] - values).mean()
    assert report["spatial"]["mae"] > 1.1 * flattering


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("linear", [[1920, 1915, 1925], [1910, 1905, 1915]]),
        ("neighbours", [[0, 0.6], [1, 0.6]]),
        ("trees", [[1925, 1920, 1930], [1950, 1945, 1955]]),
    ],
)
def test_models_saved_in_format_1_still_open(kind, expected):
    """The files in `stored` stand for users' models. Never write them again."""
    predictor, features = (
        load_model(STORED / f"format1-{kind}.npz"),
        np.array([[0, 1], [1, 0]], np.float32),
    )
    np.testing.assert_allclose(predictor.predict(features), expected)
    assert predictor.applicability.excludes(features).tolist() == [False, True]
    assert predictor.inputs == Inputs(2) and not predictor.of_buildings
    assert (predictor.encoding.method, predictor.pooling.levels) == ("fast", [1, 2, 3])


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda path: None, "no such file"),
        (lambda path: path.write_bytes(b""), "not a whole saved model"),
        (
            lambda path: path.write_bytes((STORED / "format1-trees.npz").read_bytes()[:-50]),
            "not a whole saved",
        ),
        (lambda path: np.savez(path, header=np.array([{}])), "not a whole saved model"),
        (lambda path: np.savez(path, header=np.frombuffer(b'{"opencity_model": 3}', "u1")), "newer format 3"),
    ],
)
def test_what_is_no_model_is_refused(tmp_path, write, message):
    write(tmp_path / "model.npz")
    with pytest.raises(OpenCityError, match=message):
        load_model(tmp_path / "model.npz")


def test_a_bug_while_loading_a_model_is_not_called_damage(monkeypatch):
    monkeypatch.setattr("opencity.analysis.learning.trained.AreaOfApplicability", None)
    with pytest.raises(TypeError):
        load_model(STORED / "format1-linear.npz")


@pytest.mark.parametrize("metres", [0, 1, 3])
@pytest.mark.parametrize("within", [None, Box(-10, -70, 20, 5), Box(900, 900, 950, 950)])
def test_a_traced_margin_is_right_to_a_cell(metres, within):
    ring = shapely.Point(0, 0).buffer(50, quad_segs=400) - shapely.box(-20, -20, 20, 20)
    xy = np.random.default_rng(0).uniform(-60, 60, (3000, 2))
    if within is not None:
        xy = xy[shapely.contains_xy(shapely.box(within.west, within.south, within.east, within.north), xy)]
    exact = ring.buffer(metres)
    wrong = shapely.contains_xy(with_margin(ring, metres, within), xy) != shapely.contains_xy(exact, xy)
    assert (shapely.distance(exact.boundary, shapely.points(xy[wrong])) < 0.4).all()


def categories_study(count, signal, seed):
    """Two equal categories that lie side by side, so that a held-out district unbalances the rest."""
    rng = np.random.default_rng(seed)
    classes = np.arange(count) % 2
    positions = rng.uniform(0, 300, (count, 3)) * [1, 1, 0] + classes[:, None] * [150, 0, 0]
    features = rng.standard_normal((count, 8)) + signal * classes[:, None]
    samples = Samples.clustered(features, Labels(classes * 1.0, ("a", "b")), positions, seed)
    report = cv_summary(validate(samples, Candidates([NEAREST]), seed, Reporter()))
    return report | {"saved_model": False, "covered": 0, "unfamiliar": 0}


@pytest.mark.parametrize("count", [16, 26])
def test_few_labels_get_one_verdict_with_its_uncertainty_and_a_fair_baseline(count):
    helped = {}
    for signal in (0, 0.7, 4):
        reports = [categories_study(count, signal, seed) for seed in range(6)]
        helped[signal] = sum(report["spatial"]["pictures_help"] for report in reports)
        for report in reports:
            spatial = report["spatial"]
            assert spatial["dummy"]["accuracy"] == 0.5 <= report["random"]["dummy"]["accuracy"]
            low, high = spatial["accuracy_range"]
            assert low <= spatial["accuracy"] <= high + 1e-9 and high - low > 0.09
            text = " ".join(verdict(report) + cautions(report))
            assert "90% confidence" in verdict(report)[0]
            assert ("expect" in text) == ("add nothing" not in text) == spatial["pictures_help"]
    assert helped[0] == 0 and helped[4] >= 4


def test_the_dummy_for_numbers_is_no_worse_than_chance():
    rng = np.random.default_rng(0)
    xy = rng.uniform(0, 500, (30, 2))
    report = study(rng.standard_normal((30, 4)), xy[:, 0], xy, [NEAREST])[1]["spatial"]
    assert report["dummy"]["spearman"] == 0
    assert report["dummy"]["mae"] == pytest.approx(np.abs(xy[:, 0] - np.median(xy[:, 0])).mean())
    assert report["mae_range"][0] < report["mae"] < report["mae_range"][1]
