from pathlib import Path

from PIL import Image


def test_memory_colours_lower_the_error_that_the_trees_cause(isp_command):
    (line,) = isp_command("demo", "--json", "--report", "demo.html").json
    assert line["categories"]["foliage"]["refined"]
    assert line["error"] < line["initial_error"]
    assert 4 < line["initial_error"] < 8
    assert Image.open("demo.png").width == 640
    assert "Segment: foliage" in Path("demo.html").read_text("utf-8")


def test_it_says_that_the_example_is_chosen(isp_command):
    assert "chosen example" in isp_command("demo", "-o", "other.jpg").out
    assert [path.name for path in Path().iterdir()] == ["other.jpg"]
