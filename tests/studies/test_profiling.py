import isp
from isp.studies.profiling import fingerprints


def test_a_stage_is_known_by_its_source_wherever_its_file_lies(tmp_path):
    pipeline = isp.Pipeline()

    def fingerprint(file, result):
        (tmp_path / file).write_text(f"def mine(image, frame):\n    return {result}\n")
        stages = {"after-offset": f"{tmp_path / file}:mine"}
        return fingerprints("gray-world", pipeline.estimator, pipeline.model, stages)["stages"]

    assert fingerprint("a.py", "image") == fingerprint("b.py", "image") != fingerprint("c.py", "image / 2")
