"""Damaged models and weights: what loads is then run, on a frame in which it finds something."""

import io
import json
import os
import zipfile
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import isp
from isp.io.archive import BUILT_IN
from tests.fuzz.binary import EDITS, JUNK, damaged, places, use, works_or_says_why
from tests.photographs import scene, shoot

KINDS = pytest.mark.parametrize("kind", ["default", "paper", "learned"])
PRECISIONS = st.sampled_from(["fixed", "float"])
CHANGES = {
    "shorter": lambda a: a[:-1],
    "narrower": lambda a: a[..., :-1],
    "twice": lambda a: np.concatenate([a, a]),
    "empty": lambda a: a[:0],
    "flat": np.ravel,
    "scalar": lambda a: np.array(a.flat[0]),
    "deeper": lambda a: a[..., None],
    "transposed": np.transpose,
    "by columns": np.asfortranarray,
    "zero": np.zeros_like,
    "negative": lambda a: -a.astype(np.float32),
    "largest": lambda a: np.full_like(a, 65535),
    **{
        name: lambda a, name=name: a.astype(name)
        for name in ("?", "i1", "i8", ">u2", "f2", ">f4", "f8", "c8")
    },
    **{
        str(x): lambda a, x=x: np.full(a.shape, x)
        for x in (np.nan, np.inf, 1e300, 1e30, 1e6, -1e6, 1e3, 1e-44)
    },
}


@cache
def frame():
    return shoot(scene("pagoda")[::2, ::2])


@cache
def members(kind):
    with np.load(BUILT_IN / f"{kind}.npz") as archive:
        return dict(archive)


def parts(kind):
    arrays = dict(members(kind))
    return json.loads(arrays.pop("header").tobytes()), arrays


def run(kind, path, capfd, precision="fixed"):
    option = {"awb": f"learned:weights={path}"} if kind == "learned" else {"model": path}
    with works_or_says_why(capfd):
        return use(isp.Pipeline(precision=precision, **option), frame())


def saved(path, header, arrays):
    np.savez(path, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)
    return path


@KINDS
def test_the_sound_file_runs_and_refines(tmp_path, capfd, kind):
    result = run(kind, saved(tmp_path / "a.npz", *parts(kind)), capfd)
    assert any(found.coverage for found in result.categories.values())


@KINDS
@given(data=st.data(), change=st.sampled_from(list(CHANGES)), precision=PRECISIONS)
def test_any_change_to_an_array(tmp_path, capfd, kind, data, change, precision):
    header, arrays = parts(kind)
    name = data.draw(st.sampled_from([n for n in arrays if "steps" not in n or "gray-world+" in n]))
    arrays[name] = CHANGES[change](arrays[name])
    run(kind, saved(tmp_path / "a.npz", header, arrays), capfd, precision)


@KINDS
@given(data=st.data(), value=JUNK, precision=PRECISIONS)
def test_any_value_in_the_header(tmp_path, capfd, kind, data, value, precision):
    header, arrays = parts(kind)
    header["model"]["card"] = {}
    container, key = data.draw(st.sampled_from([*places(header)]))
    container[key] = value
    run(kind, saved(tmp_path / "a.npz", header, arrays), capfd, precision)


@settings(max_examples=60)
@given(edits=EDITS, from_the_end=st.booleans())
def test_damaged_bytes(tmp_path, capfd, edits, from_the_end):
    way = -1 if from_the_end else 1  # a zip's directory comes last
    (tmp_path / "a.npz").write_bytes(
        damaged((BUILT_IN / "learned.npz").read_bytes()[::way], edits, 250)[::way]
    )
    run("learned", tmp_path / "a.npz", capfd)


def test_bins_whose_sum_would_wrap_are_refused():
    (feature,), words = isp.Model.load("paper").features, 65538  # × 65535 is 65534 in 32 bits
    with pytest.raises(isp.IspError, match="table sizes"):
        replace(feature, words=np.zeros((words, 40)), support=np.full((1, words), 65535, np.uint16))


def test_an_array_is_not_read_twice(tmp_path):
    header, arrays = parts("paper")
    header["model"]["card"] = {"copies": [{"$array": "model.features.0.support"}] * 2}
    with pytest.raises(isp.IspError, match="damaged"):
        isp.Model.load(saved(tmp_path / "a.npz", header, arrays))


def test_methods_that_unpack_without_a_bound_are_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.npz", "w", zipfile.ZIP_BZIP2) as archive:
        np.save(stream := io.BytesIO(), members("paper")["header"])
        archive.writestr("header.npy", stream.getvalue())
    with pytest.raises(isp.IspError, match="compression"):
        isp.Model.load(tmp_path / "a.npz")


def test_only_a_file_is_opened(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for source in (tmp_path / "pipe", tmp_path, 0, np.zeros(2), "a\0"):
        with pytest.raises(isp.IspError, match="isp train"):
            isp.Model.load(source)
