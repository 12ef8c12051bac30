"""A profile's costs are used only for what they were measured on."""

import json
import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import isp
from firmware_sim import load_target, simulate
from isp import IspError
from isp.awb.learned import Weights
from isp.cli import main
from isp.layout import Layout
from isp.model import Model

both_releases = pytest.mark.parametrize("old", [False, True], ids=["fingerprints", "0.1.0"])


@pytest.fixture
def board(flat, tmp_path, monkeypatch):
    """Profiles `flat()` with some settings, and gives the target file. An `old` one has no fingerprints."""
    monkeypatch.chdir(tmp_path)

    def take(old=False, **settings):
        profile = isp.profile(flat(), frames=1, **settings).as_dict()
        profile["machine"]["board"], profile["mode"]["backend"] = "another board", "another backend"
        if old:
            del profile["fingerprints"]
        Path("board.json").write_text(json.dumps(profile))
        Path("board.toml").write_text('profile = "board.json"')
        return "board.toml"

    return take


@pytest.fixture
def holds(flat):
    def run(target, **settings):
        try:
            return bool(simulate([flat()] * 2, target, **settings).records)
        except IspError as error:
            assert str(error).startswith("board.json: the profile was taken with")
            return False

    return run


@pytest.mark.parametrize("how", [{}, {"fit": True}, {"scenario": "pan"}])
def test_another_size_or_format_is_refused_before_any_frame(board, flat, how):
    target, ran = load_target(board()), []
    with pytest.raises(IspError, match=r"frame size '64x48', but .* has '640x480'\. Take it again"):
        simulate(flat(size=(640, 480)), target, **how, progress=lambda *step: ran.append(step))
    with pytest.raises(IspError, match=r"format 'SRGGB12', but .* has 'SRGGB14'"):
        simulate(replace(flat(), layout=Layout.parse("SRGGB14")), target, **how)
    assert not ran


def test_a_scenario_stands_for_its_input_on_any_board_and_backend(board, flat):
    assert simulate(flat(), board(), frames=2).as_dict()["summary"]["frames"] == 2


def test_a_later_frame_of_another_size_is_refused(board, flat):
    with pytest.raises(IspError, match="'32x24'"):
        simulate([flat(), flat(size=(32, 24))], board())


def test_the_command_exits_with_2_and_one_line(board, capsys):
    target = board()
    capsys.readouterr()
    assert main(["simulate", "fake:mode=320x240", "--target", target, "--fit"]) == 2
    out, err = capsys.readouterr()
    assert not out and len(err.splitlines()) == 1 and "'320x240' and 'SBGGR10'" in err


@both_releases
@pytest.mark.parametrize(
    "taken, same, other",
    [
        ("gray-world", ["Grey_World", "shades-of-gray:p=1", "gray-edge:n=0,sigma=0"], ["max-rgb"]),
        ("max-rgb", ["shades-of-gray:p=inf"], ["shades-of-gray"]),
        ("gray-edge", ["gray-edge:sigma=6.0, N=1"], ["gray-edge:sigma=2"]),
        ("learned", ["learned:weights=default"], ["gray-world"]),
    ],
)
def test_an_estimator_is_known_in_any_spelling(board, holds, old, taken, same, other):
    target = board(old, awb=taken)
    assert [awb for awb in same + other if holds(target, awb=awb)] == same


@both_releases
def test_a_model_is_known_by_its_content(board, holds, old):
    paper = Model.load("paper")
    paper.save("a/model.npz")
    replace(paper, card={"note": "a copy"}).save("copy.npz")
    replace(paper, categories=paper.categories[:1]).save("b/model.npz")
    target = board(old, model="a/model.npz")
    same = ["paper", paper, "copy.npz", Path("a/model.npz").absolute()]
    assert [model for model in [*same, "b/model.npz", None] if holds(target, model=model)] == same


def test_a_model_that_was_retrained_in_place_is_refused(board, flat):
    Model.load("paper").save("model.npz")
    target = board(model="model.npz")
    Model.load().save("model.npz")
    with pytest.raises(IspError, match=r"model 'model\.npz', but this run has another of that name"):
        simulate(flat(), target, model="model.npz")


def test_a_file_that_an_old_profile_names_may_have_moved(board, holds):
    Model.load("paper").save("pi/model.npz")
    Weights.load().save("pi/weights.npz")
    target = board(old=True, model="pi/model.npz", awb="learned:weights=pi/weights.npz")
    Path("pi").rename("here")
    assert holds(target, model="here/model.npz", awb="learned:weights=here/weights.npz")
    assert not holds(target, awb="learned:weights=here/weights.npz")
    assert not holds(target, model="here/model.npz")


@both_releases
def test_weights_are_known_by_their_content(board, holds, old):
    weights = Weights.load()
    weights.save("a/w.npz")
    replace(weights, with_daylight=weights.with_daylight / 2).save("b/w.npz")
    target = board(old, awb="learned:weights=a/w.npz")
    assert holds(target, awb="learned") and not holds(target, awb="learned:weights=b/w.npz")


@both_releases
def test_a_function_is_known_as_a_file_and_as_itself(board, holds, old):
    Path("own.py").write_text("def warm(*_):\n    return 2, 1, 1\ndef cool(*_):\n    return 1, 1, 2\n")
    target = board(old, awb="own.py:warm")
    same = ["./own.py:warm", runpy.run_path(str(Path("own.py").absolute()))["warm"]]
    assert [awb for awb in [*same, "own.py:cool", "gray-world"] if holds(target, awb=awb)] == same


def amend(**tables):
    profile = json.loads(Path("board.json").read_text())
    Path("board.json").write_text(json.dumps(profile | {k: profile[k] | v for k, v in tables.items()}))


def test_other_skipped_stages_are_refused(board, holds):
    assert not holds(board(), skip="gamma")
    target = board(skip=["gamma", "matrix"])
    assert holds(target, skip="Matrix, gamma") and not holds(target, skip="gamma") and not holds(target)


@pytest.mark.parametrize("recorded", ["Gamma", "list"])
def test_an_old_profile_s_skip_is_read_as_far_as_it_goes(board, holds, recorded):
    target = board(old=True)
    amend(mode={"skip": recorded})
    assert holds(target, skip=["gamma"])


def test_a_profile_with_a_user_s_stage_is_refused_without_it(board, flat):
    target = board()
    amend(mode={"stages": {"demosaic": "own.py:sharp"}}, fingerprints={"stages": "demosaic=sharp():0"})
    with pytest.raises(IspError, match=r"own\.py:sharp.* but this run has 'none'"):
        simulate(flat(), target)


def test_a_stored_profile_serves_the_frames_that_it_was_taken_on(tmp_path):
    stored = Path(__file__).parents[2] / "stored/v1/baseline.json"
    (tmp_path / "board.toml").write_text(f"profile = '{stored}'")
    frame = isp.Frame.from_array(np.full((24, 32, 3), 9000, np.uint16))
    assert simulate([frame] * 2, tmp_path / "board.toml").target.costs_ms["front_end"] == 0.52672


def test_the_stages_that_an_older_profile_lacks_fail_the_target(board, flat):
    target = board(old=True)
    profile = json.loads(Path("board.json").read_text())
    profile["stages"] = [stage for stage in profile["stages"] if stage["name"] != "exposure"]
    Path("board.json").write_text(json.dumps(profile))
    (shortfall,) = simulate([flat()] * 2, target).shortfalls()
    assert "there is no cost for exposure. Profile the worst case" in shortfall
