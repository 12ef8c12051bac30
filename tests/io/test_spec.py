import math

import pytest

from isp.errors import IspError
from isp.io.spec import choice, number, parse_settings, split_spec, split_specs, switch, text

PARAMETERS = {
    "n": number(0, 2, whole=True, default=1),
    "p": number(1),
    "file": text("a file", default=None),
    "board": choice(["pi4", "pi5"], default="pi4"),
    "flip": switch(default=False),
}
DEFAULTS = {"n": 1, "file": None, "board": "pi4", "flip": False}


def test_a_name_is_respelt_and_its_settings_are_not():
    assert split_spec(" Shades_of_Grey :file=C:\\Grey_1") == ("shades-of-gray", "file=C:\\Grey_1")


def test_a_list_is_not_split_within_settings():
    assert split_specs("a:n=1, p = 2,b,c:n=0") == ["a:n=1, p = 2", "b", "c:n=0"]


@pytest.mark.parametrize(
    "settings, given",
    [
        (" P = inf ", {"p": math.inf}),
        ("file=a,b:c.npz,p=2", {"file": "a,b:c.npz", "p": 2}),
        ("p=1,board=Pi5,flip=TRUE", {"p": 1, "board": "pi5", "flip": True}),
    ],
)
def test_settings_replace_the_defaults(settings, given):
    assert parse_settings(settings, PARAMETERS) == DEFAULTS | given


def test_short_forms_and_overrides():
    values = parse_settings("2:flip,p=3,", PARAMETERS, positional="n", overrides={"p": 4, "board": None})
    assert values == DEFAULTS | {"n": 2, "flip": True, "p": 4}


@pytest.mark.parametrize(
    "settings, message",
    [
        ("", "no value for p. Write x:p=…."),
        ("p=1,P=2", "p is given twice. Keep one."),
        ("p=nan", "p is 'nan'. Give a number from 1 to inf."),
        ("p=2,5", "p is '2,5'. Give a number from 1 to inf."),
        ("n=1.5", "n is '1.5'. Give a whole number from 0 to 2."),
        ("file=", "file is ''. Give a file."),
        ("board=pi3", "board is 'pi3'. Give pi4 or pi5."),
        ("q=1", "no parameter is called 'q'. Use n=…, p=…, file=…, board=…, flip=…."),
    ],
)
def test_a_bad_setting_is_named_with_the_way_out(settings, message):
    with pytest.raises(IspError) as caught:
        parse_settings(settings, PARAMETERS, name="x")
    assert str(caught.value) == f"x: {message}"
