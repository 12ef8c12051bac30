import socket

import pytest

FAKE = "fake:mode=320x240,paced=no"


def test_headless_prints_frames_and_drops(isp_command):
    ran = isp_command("live", f"{FAKE},fault=drop,after=5", "--frames", 9, "--no-serve", "--json")
    (summary,) = ran.json
    assert (ran.code, summary["version"], summary["frames"], summary["dropped"]) == (0, 1, 9, 2)


def test_it_names_the_page(isp_command):
    ran = isp_command("live", FAKE, "--frames", 2, "--port", 0)
    assert ran.code == 0 and "http://127.0.0.1:" in ran.messages[0] and ran.out.split()[:2] == ["frames", "2"]


def test_a_stall_exits_1_after_the_summary(isp_command):
    ran = isp_command("live", f"{FAKE},fault=stall", "--no-serve", "--json")
    assert ran.code == 1 and ran.json[0]["frames"] and "no frame came" in ran.messages[-1]


def test_a_port_in_use_names_the_way_out(isp_command):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "another --port" in isp_command("live", FAKE, "--port", taken.getsockname()[1]).refusal()


@pytest.mark.parametrize(
    "words, message",
    [
        (["missing.isprec"], "missing.isprec"),
        (["missing.isprec", "--apply"], "only a camera"),
        (["fake:fault=busy"], "busy"),
        ([FAKE, "--frames", 0], "frames = 0"),
        ([FAKE, "--size", "64x48"], "--size describes a file"),
        ([FAKE, "--awb", "guess"], "no estimator"),
        ([FAKE, "--port", 70000], "port = 70000"),
        ([FAKE, "--host", ""], "host is empty"),
    ],
)
def test_bad_input_is_one_line(isp_command, words, message):
    assert message in isp_command("live", "--port", 0, *words).refusal()
