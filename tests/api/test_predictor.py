import geopandas as gpd
import numpy as np
import pytest

import opencity
from opencity import OpenCityError, Predictor
from support.stand_in import SOUTH, WEST

PRICES = {"red": 100, "green": 200, "blue": 300, "yellow": 400}


@pytest.fixture
def labelled(plots):
    price = plots.colour.map(PRICES) + np.arange(len(plots)) % 5
    known = np.arange(len(plots)) % 3 > 0
    return plots.assign(price=price.where(known), kind=plots.colour.where(known))


def test_categories_are_learnt_and_the_rows_stay(cloud, labelled):
    model = Predictor().fit(cloud, labelled, "kind")
    predicted = model.predict()
    assert predicted.predicted.to_dict() == labelled.colour.to_dict()
    assert predicted.predicted_training.tolist() == labelled.kind.notna().tolist()
    assert model.validation["labels"] == labelled.kind.count()
    assert "'kind'" in repr(model) and model.validation["verdict"][0][:20] in model._repr_html_()


def test_the_class_the_command_and_a_saved_model_agree(cloud, labelled, tmp_path):
    model = Predictor(model="knn").fit(cloud, labelled, "price")
    expected = model.predict().predicted.to_numpy()
    np.testing.assert_allclose(expected, labelled.colour.map(PRICES), atol=30)
    command = opencity.predict(cloud, labelled, field="price", model="knn", output=tmp_path / "a.gpkg")
    np.testing.assert_allclose(gpd.read_file(command.output).predicted, expected)
    loaded = Predictor.load(model.save(tmp_path / "price.npz"))
    np.testing.assert_allclose(loaded.predict(cloud.path, labelled, prefix="guess").guess, expected)
    assert loaded.validation["spatial"] == model.validation["spatial"]
    cells = loaded.predict_raster(cloud).to_xarray().sel(band="predicted")
    assert cells.sel(x=WEST + 200, y=SOUTH + 60, method="nearest") == pytest.approx(PRICES["yellow"], abs=40)


def test_a_model_says_what_it_lacks(cloud, labelled, tmp_path):
    with pytest.raises(OpenCityError, match="learnt nothing yet"):
        Predictor().predict(cloud, labelled)
    loaded = Predictor.load(Predictor().fit(cloud, labelled, "price").save(tmp_path / "price.npz"))
    with pytest.raises(OpenCityError, match="no cloud of its own"):
        loaded.predict(vector=labelled)
    with pytest.raises(OpenCityError, match="no layer is named"):
        loaded.predict(cloud)
