"""The reader of `.npz` files, against NumPy's own."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from opencity.errors import OpenCityError
from opencity.io.arrays import load_arrays, save_arrays

KINDS = st.sampled_from(["?", "i1", "<i2", ">i4", "<f2", "<f4", "<f8", "S5", "<U3"])
ANY_ARRAY = arrays.arrays(KINDS, arrays.array_shapes(min_dims=0, min_side=0))


@given(array=ANY_ARRAY, save=st.sampled_from([np.savez, np.savez_compressed]))
def test_what_numpy_saves_is_read_back(tmp_path_factory, array, save):
    path = tmp_path_factory.getbasetemp() / "any.npz"
    save(path, plain=array, turned=array.T)
    found = load_arrays(path, ["turned", "plain"])
    np.testing.assert_array_equal(found["plain"], array, strict=True)
    np.testing.assert_array_equal(found["turned"], array.T, strict=True)
    assert found["plain"].flags.writeable and found["plain"].flags.aligned


def test_a_large_file_is_read_in_parts(tmp_path):
    given_arrays = dict(zip("abc", np.random.default_rng(0).random((3, 40_000)), strict=True))
    save_arrays(tmp_path / "large.npz", given_arrays, uncompressed="b")
    for name, found in load_arrays(tmp_path / "large.npz", "cba").items():
        np.testing.assert_array_equal(found, given_arrays[name])


def test_no_changed_byte_and_no_cut_gives_a_wrong_array(tmp_path):
    path = tmp_path / "small.npz"
    given_arrays = {"packed": np.arange(40), "stored": np.arange(9.0)}
    save_arrays(path, given_arrays, uncompressed=["stored"])
    whole = path.read_bytes()
    for place in range(len(whole)):
        path.write_bytes(whole[:place])
        with pytest.raises(OpenCityError, match="missing or damaged"):
            load_arrays(path, given_arrays)
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0xFF]) + whole[place + 1 :])
        try:
            found = load_arrays(path, given_arrays)
        except OpenCityError:
            continue
        for name, array in given_arrays.items():
            np.testing.assert_array_equal(found[name], array, strict=True)


def test_a_pickle_is_never_loaded(tmp_path):
    np.savez(tmp_path / "pickled.npz", things=np.array([{}], object))
    with pytest.raises(OpenCityError, match="missing or damaged"):
        load_arrays(tmp_path / "pickled.npz", ["things"])
