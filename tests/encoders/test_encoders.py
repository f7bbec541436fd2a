"""The quick encoders against open_clip itself, on the real weights."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import open_clip
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from tokenizers import Tokenizer

from opencity import OpenCityError
from opencity.encoders.batching import TorchEncoder
from opencity.encoders.converted import converted
from opencity.encoders.image import open_encoder
from opencity.encoders.models import FILES, TOKENIZER, default_model, find_model
from opencity.encoders.networks import load_network
from opencity.encoders.text import embed_prompts
from opencity.encoders.tokenizer import tokenizer_for
from opencity.reporting import Reporter
from opencity.sources.model import SourceOptions
from opencity.views.blanks import open_source
from opencity.views.camera import Camera
from opencity.views.raycast import RayCaster
from opencity.views.scene import Scene
from support.systems import link

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def found():
    return find_model(default_model(), Reporter())


@pytest.fixture(scope="module")
def network(found):
    return load_network(found[1])


@pytest.fixture(scope="module")
def reference(found):
    return TorchEncoder(found[1], True, "cpu")


@pytest.fixture(scope="module")
def pictures(town):
    scene = Scene(open_source(town.mesh, SourceOptions(), 0.2))
    centre = tuple(scene.bounds.corners().mean(axis=0))
    return [
        RayCaster(scene).render(Camera(centre, 70 * turn, 90 - 15 * turn, 224, 4)).rgb for turn in range(4)
    ]


def cosines(first, second):
    return (first * second).sum(axis=-1) / np.linalg.norm(first, axis=-1) / np.linalg.norm(second, axis=-1)


def test_the_tower_embeds_a_picture_as_open_clip_does(network, reference, pictures):
    settings = open_clip.get_model_preprocess_cfg(network)
    transform = open_clip.image_transform(settings["size"], False, settings["mean"], settings["std"])
    expected = network.encode_image(transform(Image.fromarray(pictures[1]))[None])[0].numpy()
    assert cosines(reference.encode(pictures[1])[0], expected) > 0.99999


def test_a_token_is_what_the_pooling_head_makes_of_it_alone(network, reference, pictures):
    trunk = network.visual.trunk
    tokens = trunk.forward_features(torch.from_numpy(pictures[0]).permute(2, 0, 1)[None] / 127.5 - 1)
    expected = trunk.attn_pool(tokens[0, :, None]).numpy()
    assert cosines(reference.encode(pictures[0])[1:], expected).min() > 0.9999


def test_eight_bits_keep_a_cosine_of_0_995(found, reference, pictures):
    quick = open_encoder(found[0], True, "cpu", 1, Reporter())
    alike = np.array([cosines(quick.encode(picture), reference.encode(picture)) for picture in pictures])
    assert alike[:, 0].mean() >= 0.995
    assert alike[:, 1:].mean() >= 0.995


def test_prompts_are_embedded_as_open_clip_does(found, network, whole_tokenizer):
    prompts = ["Sea / lake / canal", "  OLD_building! ", "Bäume, 東京 & niños"]
    prompts += [
        "children’s “play” area",
        "Geba\u0308ude",
        "ｔｒｅｅ",
        "ﬂat roof",
        "oak &amp;amp; elm",
        "GebÃ¤ude",
    ]
    numbers = [
        whole_tokenizer.encode(open_clip.tokenizer.get_clean_fn("canonicalize")(text)).ids for text in prompts
    ]
    expected = network.encode_text(torch.tensor([row + [0] * (64 - len(row)) for row in numbers])).numpy()
    for _ in ("new or cached", "cached"):
        assert cosines(embed_prompts(found[0], prompts), expected).min() > 0.9999


@pytest.fixture(scope="module")
def whole_tokenizer(found):
    return Tokenizer.from_file(str(found[1] / TOKENIZER)).compile()


@given(
    st.lists(
        st.text(max_size=12) | st.sampled_from(["gebäude", "hoogbouw", "東京", "<eos>", "▁"]), max_size=6
    )
)
def test_the_pieces_that_a_prompt_needs_tokenize_it_as_all_do(found, whole_tokenizer, words):
    text = " ".join(words)
    small = tokenizer_for([text], converted(found[0], "text", Reporter())).compile()
    assert small.encode(text).ids == whole_tokenizer.encode(text).ids


def test_a_batch_that_does_not_fit_is_halved(reference, pictures, monkeypatch):
    sizes, room = [], [2]

    def forward(batch):
        while not sizes and reference._waiting.qsize() + len(batch) < 8:
            pass
        sizes.append(len(batch))
        if len(batch) > room[0]:
            raise torch.OutOfMemoryError("CUDA out of memory.")
        return batch[:, 0]

    monkeypatch.setattr(reference, "_forward", forward)
    monkeypatch.setattr(reference, "batch", 32)
    with ThreadPoolExecutor(8) as pool:
        rows = list(pool.map(reference.encode, pictures * 2))
    np.testing.assert_array_equal(rows, [picture[0] for picture in pictures * 2])
    assert max(sizes) > 2 >= reference.batch
    room[0] = 0
    with pytest.raises(OpenCityError, match="even one image"):
        reference.encode(pictures[0])


def test_a_folder_with_the_models_files_is_the_same_model(found, tmp_path):
    for name in FILES:
        link(tmp_path / name, found[1] / name)
    assert find_model(str(tmp_path), Reporter())[0].id == found[0].id
    (tmp_path / FILES[-1]).unlink()
    with pytest.raises(OpenCityError, match=r"not an open_clip model.*safetensors"):
        find_model(str(tmp_path), Reporter())
