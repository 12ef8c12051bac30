from isp.studies.profiling.machine import board_state, describe_machine

PI = {
    "proc/device-tree/model": "Raspberry Pi 4 Model B Rev 1.4\0",
    "sys/devices/system/cpu/cpu0/cpufreq/scaling_governor": "ondemand\n",
    "sys/devices/system/cpu/cpu0/cpufreq/scaling_cur_freq": "1500000\n",
    "sys/class/thermal/thermal_zone0/temp": "61500\n",
    "vcgencmd": "#!/bin/sh\necho throttled=0x40001\n",
}


def test_a_boards_files_are_read(tmp_path, monkeypatch):
    for name, text in PI.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    (tmp_path / "vcgencmd").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert describe_machine(tmp_path)["board"] == "Raspberry Pi 4 Model B Rev 1.4"
    assert board_state(tmp_path) == {
        "governor": "ondemand",
        "clock_mhz": 1500,
        "temperature_c": 61.5,
        "throttling": ["under-voltage", "throttled since boot"],
    }


def test_what_is_not_reported_is_none(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert set(board_state(tmp_path).values()) == {None}
