import csv

from isp.report.csv_file import write_csv


def test_formulas_stay_text_and_numbers_stay_numbers(tmp_path):
    write_csv(tmp_path / "rows.csv", [{"file": "=1+1", "score": -1.5}, {"file": 'é,"\n', "@note": "-x"}])
    with open(tmp_path / "rows.csv", encoding="utf-8", newline="") as file:
        assert list(csv.reader(file)) == [
            ["file", "score", "'@note", "version"],
            ["'=1+1", "-1.5", "", "1"],
            ['é,"\n', "", "'-x", "1"],
        ]
