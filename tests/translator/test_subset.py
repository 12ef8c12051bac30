"""What the translator refuses, and how its C reads."""

import pytest

from isp.translator.kinds import Refusal
from tests.translator.trial import Trial

SURROUNDINGS = """
SCALE, NAME = 0.5, "a"
def plain(x): return x
@kernel
def bump(row):
    row[0] += 1
    return row[0], row[1]
@entry
def on_bytes(row: UInt8_1D) -> None:
    row[0] = 1
@entry
def tried(n: int, row: Int16_1D, grid: Int16_2D, u: UInt8_1D) -> None:
    row[0] = n
"""
FIRST_LINE = 14


@pytest.mark.parametrize(
    ("statements", "cause"),
    [
        ("row[0] = 0.5", "`0.5` is outside"),
        ("row[0] = SCALE", "SCALE is no integer"),
        ("row[0] = NAME", "NAME is no integer"),
        ("row[0] = n / 2", "Div is outside"),
        ("row[0] = n ** 2", "Pow is outside"),
        ("row[0] = ~n", "`~n` is outside"),
        ("row[0] = n or 1", "`n or 1` is outside"),
        ("row[0] = n in (1, 2)", "is outside"),
        ("x = [n, n]", "is outside"),
        ("x = np.zeros(3)", "np.zeros is outside"),
        ("print(n)", "print is outside"),
        ("row[0] = len((1, 2))", "len is outside"),
        ("row[0] = grid.T[0, 0]", ".T is outside"),
        ("row[0] = plain(n)", "plain is no kernel"),
        ("row[0] = unknown", "unknown is no constant, kernel or variable"),
        ("bump(row=row)", "is outside"),
        ("bump(row, row)", "takes 1 arguments"),
        ("on_bytes(row)", "takes uint8_1d as row"),
        ("tried(n, row, grid, u)", "calls itself"),
        ("row[0] = bump(row)[0] - bump(row)[1]", "in any order"),
        ("(a, b), c = bump(row), 1", "inside another tuple"),
        ("a, b = n", "only a tuple can be unpacked"),
        ("a, b = 1, 2, 3", "has 3 items"),
        ("row[0] = (1, 2)[2]", "has 2 items"),
        ("row[0] = (1, 2)[n]", "only a constant index"),
        ("row[0] = row[0, 0]", "more indices than axes"),
        ("x = row[::2]", "not contiguous"),
        ("x = grid[:, 0]", "not contiguous"),
        ("x = row.view(np.int32)", "only a row of bytes"),
        ("x = row.view(np.float32)", "one of NumPy's integers"),
        ("x = flatten(n)", "only an array"),
        ("row[:] = grid[0]", "Write the loop out"),
        ("x = row + 1", "Write the loop out"),
        ("row[0] = (u[0] - u[1]) >> 1", "difference of unsigned"),
        ("row[0] = ((u[0] >> 1) - u[1]) >> 1", "difference of unsigned"),
        ("row[0] = (int(u[0]) - u[1]) >> 1", "difference of unsigned"),
        ("row[0] = -u[0] >> 1", "negative of an unsigned"),
        ("row[0] = max(u[0] + u[1], n)", "makes a float"),
        ("x = row if n else grid", "Use another name"),
        ("assert n", "`assert n` is outside"),
        ("raise ValueError", "is outside"),
        ("def inner(): return 1", "is outside"),
        ("for line in grid: line[0] = 1", "a loop runs over"),
        ("for i, x in enumerate(row): row[i] = x", "enumerate is outside"),
        ("for x in n, row[0]: row[1] = x", "a tuple of one type"),
        ("for n in range(3): row[n] = 1", "has a value already"),
        ("for i in range(3):\n    i = 1", "counts a loop"),
        ("for i in range(3): row[i] = 1\nrow[i] = 2", "Assign it before the block"),
        ("if n: x = 1\nelse: x = 2\nrow[0] = x", "Assign it before the block"),
        ("if n: row[0] = 1\nelif n > 0.5: row[0] = 2", "`0.5` is outside"),
        ("while n:\n    if n > 1:\n        n = 0.5", "`0.5` is outside"),
    ],
)
def test_what_is_outside_the_subset_is_refused_by_file_and_line(tmp_path, statements, cause):
    """The last line is the faulty one."""
    lines = statements.splitlines()
    trial = Trial(tmp_path, SURROUNDINGS + "".join(f"    {line}\n" for line in lines))
    with pytest.raises(Refusal) as raised:
        trial.translate()
    message = str(raised.value)
    assert message.startswith(f"{trial.path}:{FIRST_LINE + len(lines) - 1}: ")
    assert cause in message and "\n" not in message


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("@entry\ndef f(x): return 1", 3, "needs a type"),
        ("@entry\ndef f(x: np.ndarray): return 1", 3, "needs a type"),
        ("@kernel\ndef g(x):\n    return x / 2\n@entry\ndef f(x: int):\n    return g(x)", 4, "Div"),
    ],
)
def test_a_fault_in_a_signature_or_a_called_kernel_is_placed_there(tmp_path, text, line, cause):
    with pytest.raises(Refusal, match=f"trial.py:{line}: .*{cause}"):
        Trial(tmp_path, text).translate()


def test_the_c_keeps_names_and_comments(tmp_path):
    text = '''
    LONGEST_RUN = 4 * 8

    class Tally(Record):
        """What has been seen."""
        bright_runs: int

    @kernel
    def _is_bright(sample):
        # Half of the range.
        return sample > 127

    @entry
    def count_runs(samples: UInt8_1D, tally: Tally) -> None:
        """Count runs of bright samples, as in /* C */."""
        run_length = 0  # so far
        for place in range(len(samples)):
            # A dark sample ends a run.
            run_length = run_length + 1 if _is_bright(samples[place]) else 0
            tally.bright_runs += run_length == LONGEST_RUN
    '''
    code = " ".join(Trial(tmp_path, text).translate().split())
    for expected in (
        "#define LONGEST_RUN 32",
        "/* What has been seen. */ typedef struct { int32_t bright_runs; } Tally;",
        "bool trial_is_bright(uint8_t sample) { /* Half of the range. */ return sample > 127; }",
        "/* Count runs of bright samples, as in / * C * /. * * From isp/trial.py: count_runs. */",
        "void count_runs(uint8_1d samples, Tally *tally)",
        "/* so far */ int64_t run_length = 0;",
        "place++) { /* A dark sample ends a run. */ run_length =",
        "run_length == LONGEST_RUN",
    ):
        assert expected in code
