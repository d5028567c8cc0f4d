"""Holds the manual to what the product does. `python docs/tests/examples.py` rewrites the shown outputs."""

import importlib.util
import json
import re
import subprocess
import sys

import pytest
from examples import BLOCK, BUSY, PAGES, ROOT, TUTORIAL, agrees, environment, examples, notebook, run

STATUS = {"proved": 0, "refuted": 1, "error": 2, "unknown": 3}
LINKING = [*PAGES, ROOT / "CHANGELOG.md", *sorted((ROOT / "results").glob("*.md"))]


def name(page):
    return str(page.relative_to(ROOT))


def prose(page):
    return BLOCK.sub("", page.read_text())


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=name)
def test_examples_print_what_is_shown(page, tmp_path, missing):
    chosen = examples(page)
    if any(example.kind == "python" for example in chosen):
        pytest.importorskip("tirproof._core")
    for example, printed, status in run(chosen, tmp_path):
        if "; install it" in printed:
            missing(printed)
        assert agrees(example.shown, printed, example.code), f"{example.code}\n{printed}"
        verdict = example.shown.partition(":")[0]
        if example.kind == "console" and verdict in STATUS and "|" not in example.code:
            assert status == STATUS[verdict], example.code
        else:
            # A failure is fine only where the page shows it.
            shows_failure = re.search(r"refuted|fault|failed|error|unknown|wrong", example.shown)
            assert status in (STATUS.values() if shows_failure else [0]), example.code


def test_notebook_is_the_tutorial_and_runs(tmp_path, missing):
    saved = TUTORIAL.with_suffix(".ipynb")
    assert saved.read_text() == notebook(TUTORIAL), "run docs/tests/examples.py docs/tutorial.md"
    pytest.importorskip("tirproof._core")
    if not importlib.util.find_spec("IPython"):
        missing("there is no IPython")
    done = subprocess.run(
        [sys.executable, "-u", "-m", "IPython", f"--ipython-dir={tmp_path}", saved],
        cwd=tmp_path,
        env=environment(with_tvm=False),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    outputs = [each for cell in json.loads(saved.read_text())["cells"] for each in cell.get("outputs", [])]
    shown = "".join(line for each in outputs for line in each["text"])
    assert agrees(shown, re.sub(f"{BUSY}|Writing .*\n", "", done.stdout), saved.read_text()), done.stdout


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_each_session_shows_output(page):
    sessions = [block["body"] for block in BLOCK.finditer(page.read_text()) if block["language"] == "console"]
    silent = r"(\$ (.*\\\n)*.*\n|\.\.\.\n)*"
    assert [session for session in sessions if re.fullmatch(silent, session)] == []


@pytest.mark.parametrize(
    ("shown", "printed", "same"),
    [
        ("proved (1 ms)\n", "proved (2.5 s)\n", True),
        ("a\n...\nd ...\n", "a\nb\nc\nd e\n", True),
        ("a\n", "a\nb\n", False),
        ("a\nb\n", "b\na\n", False),
        ("a ...\n", "a b\nc\n", False),
        ("  a\n", "a\n", False),
        ("3 proved\n", "13 proved\n", False),
        ("0.5 ±3%\n", "0.6 ±3%\n", False),
    ],
)
def test_comparison_passes_over_times_and_ellipses_alone(shown, printed, same):
    assert agrees(shown, printed) == same


@pytest.mark.parametrize("page", LINKING, ids=name)
def test_links_lead_somewhere(page):
    text = re.sub(r"`[^`\n]*`", "", prose(page))
    for file, anchor in re.findall(r"(?<!\\)\]\(([^)#:]*)(?:#([^)]*))?\)", text):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_named_files_exist(page):
    folders = "backends|cmake|corpora|docs|harness|ir|python|results|schedule|scripts|support|verify"
    paths = re.findall(rf"`((?:{folders})/[a-z\d_./*-]+)`", prose(page))
    assert [path for path in paths if not any(ROOT.glob(path))] == []


def test_readme_has_the_current_figures():
    done = subprocess.run([sys.executable, ROOT / "results/headlines.py", "--check"])
    assert done.returncode == 0, "run results/headlines.py"


def test_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []
