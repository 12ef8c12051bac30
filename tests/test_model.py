import io
import json
import zipfile
from importlib import resources

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import isp
from tests.photographs import scene, shoot


def shipped(name):
    return resources.files("isp").joinpath("models", f"{name}.npz").read_bytes()


def rewritten(path, change):
    with np.load(io.BytesIO(shipped("paper"))) as archive:
        arrays = dict(archive)
    header = json.loads(arrays.pop("header").tobytes())
    change(header, arrays)
    np.savez(path, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)
    return path


@pytest.mark.parametrize("name", ["default", "paper"])
def test_shipped_models_are_small_and_survive_a_round_trip(tmp_path, name):
    assert len(shipped(name)) <= 3_000_000
    isp.Model.load(name).save(tmp_path / "copy.npz")
    frame = shoot(scene("trees"))
    results = [isp.Pipeline(model=model).process(frame).as_dict() for model in (name, tmp_path / "copy.npz")]
    assert results[0] == results[1]


def test_the_paper_model_has_the_published_parameters():
    model = isp.Model.load("paper")
    assert [(f.descriptor, f.grid_step, f.words.shape) for f in model.features] == [("sift", 10, (1000, 40))]
    colours = {
        c.name: (c.colour.memory_radius, c.colour.segment_radius, c.colour.min_coverage)
        for c in model.categories
    }
    assert colours == {"foliage": (0.5, 3, 0.10), "sky": (0.6, 2, 0.25)}
    assert not model.learned_step


@pytest.mark.parametrize(
    "change, cause",
    [
        (lambda header, arrays: header.update(version=99), "99"),
        (lambda header, arrays: arrays.pop("model.features.0.words"), "damaged"),
        (lambda header, arrays: arrays.update({"model.features.0.basis": np.zeros((3, 3))}), "damaged"),
        (lambda header, arrays: arrays.update({"model.features.0.mean": np.full(128, np.nan)}), "damaged"),
        (lambda header, arrays: arrays.update({"model.features.0.mean": np.array([print])}), "damaged"),
        (lambda header, arrays: header["model"]["features"][0].update(descriptor="surf"), "surf"),
    ],
    ids=["later version", "missing array", "wrong shape", "NaN", "pickle", "unknown descriptor"],
)
def test_a_bad_model_gets_one_line(tmp_path, change, cause):
    with pytest.raises(isp.IspError, match=cause):
        isp.Pipeline(model=rewritten(tmp_path / "model.npz", change))


def test_an_array_that_claims_to_be_huge_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "model.npz", "w") as archive, archive.open("header.npy", "w") as member:
        np.lib.format.write_array_header_1_0(
            member, {"descr": "|u1", "fortran_order": False, "shape": (10**13,)}
        )
    with pytest.raises(isp.IspError, match=r"model\.npz"):
        isp.Model.load(tmp_path / "model.npz")


@given(length=st.integers(0, 200_000))
def test_a_truncated_model_gets_one_line(tmp_path, length):
    (tmp_path / "model.npz").write_bytes(shipped("paper")[:length])
    with pytest.raises(isp.IspError, match=r"model\.npz"):
        isp.Model.load(tmp_path / "model.npz")
