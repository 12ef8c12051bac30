from pathlib import Path

QUICK = "fake:paced=no,mode=320x240"


def test_record_then_run(isp_command):
    ran = isp_command("record", f"{QUICK},fault=drop,after=4", "--frames", 7, "-o", "a b.isprec", "--json")
    assert (ran.code, ran.messages) == (0, ["Wrote a b.isprec"])
    assert ran.json[0].items() >= {"frames": 7, "dropped": 2, "sensor": "fake", "problem": None}.items()
    replayed = isp_command("run", "a b.isprec", "--model", "paper", "--json")
    assert [line["file"] for line in replayed.json] == [f"a b.isprec frame {n}" for n in range(7)]


def test_a_stall_exits_with_1_and_keeps_the_earlier_frames(isp_command):
    ran = isp_command("record", f"{QUICK},fault=stall,after=3", "--frames", 9, "-o", "a.isprec")
    assert ran.code == 1 and "3 of 320x240 SBGGR10" in ran.out and "no frame came" in ran.messages[-1]
    assert isp_command("record", "a.isprec", "-o", "b.isprec", "--json").json[0]["frames"] == 3
    ran = isp_command("run", f"{QUICK},fault=stall,after=2,frames=3", "--model", "paper")
    assert ran.code == 1 and len(list(Path("previews").iterdir())) == 2


def test_no_camera_is_one_line(isp_command):
    assert "no camera 0" in isp_command("record", "fake:fault=absent", "-o", "a.isprec").refusal()
    assert not Path("a.isprec").exists()


def test_shading_is_tapped_unless_it_is_skipped(isp_command):
    for folder, more in (("on", []), ("off", ["--skip", "shading"])):
        assert isp_command("run", QUICK, "--model", "paper", "--taps", folder, *more).code == 0
    assert [Path(folder, "fake", "shading.npy").exists() for folder in ("on", "off")] == [True, False]
    assert "no optional stage is called 'svm'" in isp_command("run", QUICK, "--skip", "svm").refusal()
