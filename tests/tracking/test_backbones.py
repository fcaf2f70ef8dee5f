import cv2
import numpy as np
import pytest
from safetensors.numpy import save_file

import wild
from footage import texture
from meadow import RESNET
from wild_kernels.tracking.backbones import backbone_source, load_backbone
from wild_shared.errors import ModelError

VGG19 = (0, 2, 5, 7, 10, 12, 14, 16, 19, 21, 23, 25, 28, 30, 32, 34)
"""The places of its convolutions among timm's `features`."""


@pytest.fixture
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setattr("platformdirs.user_cache_path", lambda *_, **__: tmp_path / "cache")
    return tmp_path / "cache"


def narrow_vgg19(folder):
    rng, weights = np.random.default_rng(0), {}
    for place in VGG19:
        weights[f"features.{place}.weight"] = rng.normal(0.02, 0.2, (4, 4 if place else 3, 3, 3)).astype(np.float32)
        weights[f"features.{place}.bias"] = rng.normal(0, 0.1, 4).astype(np.float32)
    save_file(weights, folder / "model.safetensors")
    return weights


def test_a_vgg19_from_a_folder_gives_the_fourth_convolution_of_its_last_three_blocks(tmp_path, own_cache):
    weights, picture = narrow_vgg19(tmp_path), texture(64, 48)
    maps, expected = (picture / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225], []
    for place in VGG19:
        if place in (5, 10, 19, 28):
            maps = maps.reshape(len(maps) // 2, 2, -1, 2, 4).max(axis=(1, 3))
        kernels, biases = weights[f"features.{place}.weight"], weights[f"features.{place}.bias"]
        windows = np.lib.stride_tricks.sliding_window_view(np.pad(maps, ((1, 1), (1, 1), (0, 0))), (3, 3), (0, 1))
        maps = np.maximum(np.einsum("yxcij,kcij->yxk", windows, kernels) + biases, 0)
        expected += [maps] if place in (16, 25, 34) else []

    for layer, wanted in zip(load_backbone(backbone_source(str(tmp_path)))(picture), expected, strict=True):
        assert wanted.any() and layer == pytest.approx(wanted, rel=1e-3, abs=1e-3)


def test_a_damaged_cached_graph_is_built_again(tmp_path, own_cache):
    narrow_vgg19(tmp_path)
    before = load_backbone(tmp_path)(texture(32, 32))
    (graph,) = own_cache.rglob("*.onnx")
    graph.write_bytes(graph.read_bytes()[:100])

    assert (load_backbone(tmp_path)(texture(32, 32))[2] == before[2]).all()


def test_dinov2_finds_a_patch_again_after_the_picture_has_moved(dino):
    picture = texture(168, 140)
    cv2.circle(picture, (49, 49), 9, (255, 0, 0), cv2.FILLED)

    (before,), (after,) = dino(picture), dino(np.roll(picture, (28, 56), (0, 1)))

    assert before.shape == (10, 12, 384)
    assert np.unravel_index((after @ before[3, 3]).argmax(), (10, 12)) == (5, 7)


def test_a_backbone_that_cannot_be_used_is_named_with_the_remedy(tmp_path, own_cache):
    (tmp_path / "text").write_text("not weights")
    save_file({"other": np.zeros(3)}, tmp_path / "other")
    for name, cause in (("", "does not exist"), ("text", "not a whole safetensors"), ("other", "no plain VGG")):
        with pytest.raises(ModelError, match=cause):
            load_backbone(tmp_path / name)


def test_each_method_refuses_the_other_kind_of_backbone(stroll):
    with pytest.raises(ModelError, match="needs a DINOv2"):
        wild.track(stroll[0], stroll[1][0], backbone=RESNET)
