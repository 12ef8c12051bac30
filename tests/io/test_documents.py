import pytest

from isp.errors import IspError
from isp.io.documents import read_toml


@pytest.fixture
def read(tmp_path):
    def write_and_read(text, encoding="utf-8"):
        (tmp_path / "s.toml").write_bytes(text.encode(encoding))
        return read_toml(tmp_path / "s.toml", "settings", 1)

    return write_and_read


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_keys_as_people_type_them(read, newline):
    text = newline.join(["\ufeffVersion = 1", "[Frame-Rate]", "Max-Frames = 3"])
    assert read(text) == {"frame_rate": {"max_frames": 3}}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("fps = 30\nFPS = 60", "'fps' is there twice"),
        ("[a]\nb_c = 1\nb-c = 2", "'b_c' is there twice"),
        ("version = 2", "version 2 is unknown.*Upgrade"),
        ("version = '1'", "Write 1"),
        ("version = 0", "Write 1"),
        ("fps = 29,97", "line 1"),
    ],
)
def test_a_bad_file_is_named_with_the_cause(read, text, cause):
    with pytest.raises(IspError, match=rf"s\.toml: .*{cause}"):
        read(text)


def test_another_encoding_is_named(read):
    with pytest.raises(IspError, match="Save it as UTF-8"):
        read("fps = 30", "utf-16")
