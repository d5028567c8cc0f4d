"""Runs what the manual shows.

In a `console` block each `$ tirproof ...` line is run from the repository's root. What follows it must begin
as shown: its first word, if that is a verdict, decides the exit status too. `python` blocks of a page that
starts with a `<!-- tested -->` mark run in order, as one script. On such a page each line of output that
is shown, in a `console` block or in a `text` block straight after a `python` one, must be printed, but for
times and `...`.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
STATUS = {"proved": 0, "refuted": 1, "error": 2, "unknown": 3}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.S | re.M)


def commands(page):
    for block in blocks(page, "console"):
        for part in re.split(r"^\$ ", block.replace("\\\n", " "), flags=re.M)[1:]:
            command, _, shown = part.partition("\n")
            yield command, shown


def without_figures(text):
    return re.sub(r"\s+", " ", re.sub(r"[\d.]+ m?s\b", "", text)).strip()


def is_tested(page):
    return page.read_text().startswith("<!-- tested -->")


def not_printed(shown, printed):
    pieces = [without_figures(piece) for line in shown.splitlines() for piece in line.split("...")]
    return [piece for piece in pieces if piece not in without_figures(printed)]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "console")], ids=lambda page: page.name
)
def test_commands_run_as_shown(page, tmp_path):
    path = f"{Path(os.environ['TIRPROOF']).parent}:{os.environ['PATH']}"
    for command, shown in commands(page):
        if not command.startswith("tirproof"):
            continue
        done = subprocess.run(
            ["bash", "-o", "pipefail", "-c", command.replace("/tmp/tirproof-docs", str(tmp_path))],
            cwd=ROOT,
            env=os.environ | {"PATH": path},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=600,
        )
        assert not is_tested(page) or not_printed(shown, done.stdout) == [], f"{command}\n{done.stdout}"
        verdict = shown.partition(":")[0]
        if verdict in STATUS:
            assert done.returncode == STATUS[verdict], f"{command}\n{done.stdout}"
            assert without_figures(shown.splitlines()[0]) in without_figures(done.stdout), command
        else:
            # A failure is fine only where the page shows it.
            shows_failure = re.search(r"refuted|fault|failed|error|unknown", shown)
            assert done.returncode in ((0, 1, 2, 3) if shows_failure else (0,)), f"{command}\n{done.stdout}"


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if is_tested(page) and blocks(page, "python")],
    ids=lambda page: page.name,
)
def test_python_examples_run(page, tmp_path):
    script = "\n".join(blocks(page, "python"))
    if "import tvm" in script:
        pytest.importorskip("tvm")
    pytest.importorskip("tirproof._core")
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    (tmp_path / "page.py").write_text(script.replace("/tmp/tirproof-docs", str(tmp_path)))
    done = subprocess.run(
        [sys.executable, tmp_path / "page.py"], cwd=ROOT, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    shown = re.findall(r"^```python\n(?:(?!^```).)*^```\n\n```text\n(.*?)^```", page.read_text(), re.S | re.M)
    assert not_printed("".join(shown), done.stdout) == [], done.stdout


@pytest.mark.parametrize(
    "page", [*PAGES, *sorted((ROOT / "results").glob("*.md"))], ids=lambda page: str(page.relative_to(ROOT))
)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.S)
    for target in re.findall(r"(?<!\\)\]\(([^)#:]+)(?:#[^)]*)?\)", prose):
        assert (page.parent / target).exists(), target


def test_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []
