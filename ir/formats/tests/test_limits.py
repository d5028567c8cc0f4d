"""Input past a limit is refused by name, with the process held to 1 GiB."""

import resource

import pytest

HEAD = "@T.prim_func\ndef main(A: T.Buffer((8,))):\n"
MACROS = "".join(f"@T.macro\ndef m{i + 1}(A):\n    m{i}(A)\n    m{i}(A)\n" for i in range(60))
TEXTS = {
    "brackets": (HEAD + "    A[0] = " + "(" * 5_000_000, "limit of 200"),
    "suites": (HEAD + "".join(" " * i + "if A[0] > 0:\n" for i in range(1, 2000)), "limit of 200"),
    "chain": (HEAD + "    A[0] = A[0]" + " + A[1]" * 1_000_000, "1000 with each operator"),
    "variables": (HEAD + "    x: T.float32 = A[0]\n" * 20_000, "limit of 1000"),
    "macros": ("@T.macro\ndef m0(A):\n    A[0] = 1\n" + MACROS + HEAD + "    m60(A)\n", "limit of 500000"),
    "json": ('{"nodes": ' + "[" * 5_000_000, "limit of 200"),
}


@pytest.fixture
def refusal(tirproof, sanitized):
    def cap_memory():
        resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))

    def run(path):
        # The sanitizer reserves terabytes of addresses as it starts.
        done = tirproof("prove", path, path, preexec_fn=None if sanitized else cap_memory)
        assert done.returncode == 2
        assert path.name in done.stderr
        return done.stderr

    return run


@pytest.mark.parametrize("name", TEXTS)
def test_depth_and_expansion(refusal, tmp_path, name):
    text, limit = TEXTS[name]
    (tmp_path / "input.py").write_text(text)
    assert limit in refusal(tmp_path / "input.py")


@pytest.mark.parametrize(
    ("start", "filler", "end"),
    [
        (HEAD, "    A[0] = A[1] * (A[2] + 1)  # )\n", "    A[0] = " + "(" * 201),
        (HEAD, '    f"{A["]"]}" r")"\n', "".join(" " * i + "if A[0] > 0:\n" for i in range(4, 300))),
        ('{"nodes": [', '{"type": "\\"]", "data": [1, 2]},', "[" * 200),
    ],
    ids=["brackets", "suites", "json"],
)
def test_depth_at_the_end_of_a_text_whose_tree_would_not_fit(refusal, tmp_path, start, filler, end):
    (tmp_path / "input.py").write_text(start + filler * (100 * 2**20 // len(filler)) + end)
    assert "limit of 200" in refusal(tmp_path / "input.py")


def test_size(refusal, tmp_path):
    with open(tmp_path / "input.py", "wb") as file:
        file.truncate(256 * 2**20 + 1)
    assert "limit of 256 MiB" in refusal(tmp_path / "input.py")
