"""A dataset's index, spectra and VOC's lists with a cell or a few bytes wrong are loaded, and then used."""

import csv
import io

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from isp.errors import IspError
from isp.sources.classes import ClassSet
from isp.sources.dataset import Dataset
from isp.sources.spectra import read_sensitivities
from tests.fuzz.text_mutations import mutants, spliced, works_or_gets_one_line

INDEX = [
    [
        "file",
        "sensor",
        "r",
        "g",
        "b",
        "split",
        "label",
        "mask",
        "boxes",
        "size",
        "format",
        "stride",
        "version",
    ],
    ["a.raw", "cam", 0.5, 1, 0.7, "train", "hill", "mask.png", "", "4x4", "SRGGB8", 4, 1],
    ["a.raw", "cam", 0.5, 1, 0.7, "test", "lake", "", "sky:0,0,2,2", "4x4", "SRGGB8", 4, 1],
]
SPECTRA = [["wavelength", "red", "green", "blue"], [400, 0, 0.5, 2], [550, 1, 2, 0], [700, 2, 0, 0]]


def as_csv(rows):
    text = io.StringIO()
    csv.writer(text).writerows(row if isinstance(row, list) else [row] for row in rows)
    return text.getvalue()


def changed_files(rows):
    tables = mutants(rows).filter(lambda mutant: isinstance(mutant, list))
    return tables.map(as_csv).map(str.encode) | spliced(as_csv(rows))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dataset")
    (folder / "a.raw").write_bytes(bytes(range(100, 116)))
    (folder / "sensors").mkdir()
    (folder / "sensors/cam.json").write_text('{"black_level": 16}')
    Image.new("L", (4, 4), 1).save(folder / "mask.png")
    return folder


def test_the_unchanged_index_works(folder):
    (folder / "frames.csv").write_text(as_csv(INDEX))
    assert [row.read_mask().sum() for row in Dataset.open(folder).rows] == [16, 4]


@settings(max_examples=90)
@given(changed_files(INDEX))
def test_a_changed_index_works_or_gets_one_line(folder, data):
    (folder / "frames.csv").write_bytes(data)
    with works_or_gets_one_line():
        for row in Dataset.open(folder).rows:
            with works_or_gets_one_line():
                row.read_mask(row.read())
        ClassSet.open(folder)


@settings(max_examples=60)
@given(changed_files(SPECTRA))
def test_changed_spectra_work_or_get_one_line(tmp_path, data):
    (tmp_path / "camera.csv").write_bytes(data)
    with works_or_gets_one_line():
        curves = read_sensitivities(tmp_path / "camera.csv")
        assert curves.min() >= 0 and curves.max() == 1


@given(st.sampled_from(["train", "val", "cat_train", "cat_val"]), spliced("a 1\nb -1\n"))
def test_changed_voc_lists_work_or_get_one_line(tmp_path, name, data):
    (lists := tmp_path / "ImageSets/Main").mkdir(parents=True, exist_ok=True)
    for each in ("train", "val", "cat_train", "cat_val"):
        (lists / f"{each}.txt").write_bytes(data if each == name else b"a 1\nb -1\n")
    with works_or_gets_one_line():
        assert np.isin(ClassSet.open(tmp_path).train.marks, (-1, 0, 1)).all()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("file,sensor" + "\n" * 500_001, "500,000 lines"),
        ("file,sensor" + "," * 10_000, "10,000 columns"),
        ("file,sensor\n" + "," * 10_000_000, "10,000,000 cells"),
        ("title\n" * 1001 + "file,sensor", "no header"),
        ("file,sensor,label\n" + "".join(f"a.raw,srgb,{n}\n" for n in range(1001)), "1,001 classes"),
    ],
    ids=["lines", "columns", "cells", "title", "classes"],
)
def test_an_index_past_a_limit_is_refused(folder, text, cause):
    (folder / "frames.csv").write_text(text)
    with pytest.raises(IspError, match=cause):
        ClassSet.open(folder)
