import csv

from isp.report.csv_file import stream_csv, write_csv


def test_formulas_stay_text_and_numbers_stay_numbers(tmp_path):
    write_csv(tmp_path / "rows.csv", [{"file": "=1+1", "score": -1.5}, {"file": 'é,"\n', "@note": "-x"}])
    with open(tmp_path / "rows.csv", encoding="utf-8", newline="") as file:
        assert list(csv.reader(file)) == [
            ["file", "score", "'@note", "version"],
            ["'=1+1", "-1.5", "", "1"],
            ['é,"\\n', "", "'-x", "1"],
        ]


def test_a_streamed_file_is_whole_after_every_call_also_when_a_column_is_new(tmp_path):
    add, seen = stream_csv(tmp_path / "rows.csv"), []
    for rows in ([{"a": "=1"}], [{"a": 2}], [{"b": 3}]):
        add(rows)
        seen.append((tmp_path / "rows.csv").read_text().split())
    assert seen == [
        ["a,version", "'=1,1"],
        ["a,version", "'=1,1", "2,1"],
        ["a,b,version", "'=1,,1", "2,,1", ",3,1"],
    ]
