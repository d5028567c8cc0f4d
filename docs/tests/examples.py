"""Runs the examples of the manual. As a script, it rewrites the outputs that are out of date:

    python docs/tests/examples.py [PAGE...]

docs/contributing.md says how to write an example.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TUTORIAL = ROOT / "docs/tutorial.md"
PROGRAM = Path(os.environ.get("TIRPROOF", ROOT / "build/bin/tirproof")).resolve()
RUNS_PYTHON = "<!-- tested -->\n"

BLOCK = re.compile(
    r"^```(?P<language>\w*)(?: file=(?P<file>\S+))?\n(?P<body>.*?)^```\n"
    r"(?:(?<=```\n)\n```text\n(?P<output>.*?)^```\n)?",
    re.S | re.M,
)
COMMAND = re.compile(r"^\$ (?P<command>(?:.*\\\n)*.*)\n(?P<output>(?:(?!\$ ).*\n)*)", re.M)
TIME = r"\b\d+(\.\d+)? (ns|us|ms|s|min)\b"
# A figure with its margin, a ratio or share, and the processor's name in a table's title.
MEASUREMENT = r"\*?[\d.]+ +±\d+%|\b\d+\.\d+[x%]|(?<=\d thread)s?, .*"
BUSY = r"warning: the machine's load is .*\n"


class Example(NamedTuple):
    kind: str  # "console", "python", or the name of a file to save
    code: str
    shown: str
    span: tuple[int, int]  # Of the page's text that holds the output


class Run(NamedTuple):
    example: Example
    printed: str
    status: int


def examples_in(block: re.Match[str]) -> Iterator[Example]:
    page = block.string
    after = block.end("body") + len("```\n")
    if block["file"]:
        yield Example(block["file"], block["body"], "", (after, after))
    elif block["language"] == "console":
        for each in COMMAND.finditer(page, *block.span("body")):
            yield Example("console", each["command"], each["output"], each.span("output"))
    elif block["language"] == "python" and page.startswith(RUNS_PYTHON):
        yield Example("python", block["body"], block["output"] or "", (after, block.end()))


def examples(page: Path) -> list[Example]:
    return [each for block in BLOCK.finditer(page.read_text()) for each in examples_in(block)]


def agrees(shown: str, printed: str, code: str = "") -> bool:
    """Whether they are the same but for times, the widths of columns, and what `...` stands for."""
    varying = f"{TIME}|{MEASUREMENT}" if re.search(r"tirproof[ .](bench|tune)\b", code) else TIME

    def steady(text: str) -> list[str]:
        return [re.sub(r"(?<=\S)\s+", " ", re.sub(varying, "#", line)).rstrip() for line in text.splitlines()]

    pattern = "".join(
        r"(?:.*\n)*?" if line.strip() == "..." else ".*".join(map(re.escape, line.split("..."))) + "\n"
        for line in steady(shown)
    )
    return re.fullmatch(pattern, "".join(f"{line}\n" for line in steady(printed))) is not None


def environment(with_tvm: bool) -> dict[str, str]:
    return os.environ | {
        "PATH": f"{PROGRAM.parent}:{os.environ['PATH']}",
        "PYTHONPATH": os.pathsep.join([str(PROGRAM.parents[1] / "python"), *sys.path]),
        "TIRPROOF_PYTHON": sys.executable if with_tvm else os.devnull,
    }


def run_command(example: Example, folder: Path) -> Run:
    # `prove` and `audit` use a TVM if they find one. The manual shows a reader who has none, unless it asks.
    seeks_tvm = re.search(r"tirproof (prove|audit)", example.code)
    asks_for_tvm = re.search(r"--scheduler tvm|--tvm-build|--keep-proved", example.code)
    done = subprocess.run(
        ["stdbuf", "--output=L", "bash", "-c", example.code],  # The two streams mix as on a terminal.
        cwd=folder,
        env=environment(with_tvm=bool(asks_for_tvm or not seeks_tvm)),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=600,
    )
    return Run(example, re.sub(BUSY, "", done.stdout), done.returncode)


def run_python(blocks: list[Example], folder: Path) -> list[Run]:
    """As one script, in which a form feed ends the output of each block."""
    script = "".join(f'{block.code}print(end="\\f")\n' for block in blocks)
    (folder / "page.py").write_text(script)
    done = subprocess.run(
        [sys.executable, "page.py"], cwd=folder, env=environment(True), stdout=subprocess.PIPE, check=True
    )
    outputs = done.stdout.decode().split("\f")[:-1]
    return [Run(block, printed, 0) for block, printed in zip(blocks, outputs, strict=True)]


def run(chosen: list[Example], folder: Path) -> list[Run]:
    """In an empty folder, which gets the repository's data under the same names."""
    for name in ("corpora", "docs", "results"):
        (folder / name).symlink_to(ROOT / name)
    runs = []
    for example in chosen:
        if example.kind == "console":
            runs.append(run_command(example, folder))
        elif example.kind != "python":
            (folder / example.kind).write_text(example.code)
    blocks = [example for example in chosen if example.kind == "python"]
    return runs + run_python(blocks, folder) if blocks else runs


def rewrite(page: Path) -> None:
    text = page.read_text()
    with tempfile.TemporaryDirectory() as folder:
        runs = run(examples(page), Path(folder))
    for example, printed, _ in sorted(runs, key=lambda each: each.example.span, reverse=True):
        if not agrees(example.shown, printed, example.code):
            print(f"{page.name}: {example.code.splitlines()[0]}")
            fenced = f"\n```text\n{printed}```\n" if printed and example.kind == "python" else printed
            text = text[: example.span[0]] + fenced + text[example.span[1] :]
    page.write_text(text)


def notebook(page: Path) -> str:
    """The page with a cell for each example, and its shown output as the cell's."""
    cells: list[dict[str, Any]] = []

    def add(kind: str, source: str, **more: Any) -> None:
        if lines := source.strip().splitlines(keepends=True):
            cells.append({"cell_type": kind, "id": f"c{len(cells)}", "metadata": {}, "source": lines, **more})

    text, prose = page.read_text(), len(RUNS_PYTHON)
    for block in BLOCK.finditer(text):
        for example in examples_in(block):
            add("markdown", text[prose : block.start()])
            prose = block.end()
            magic = {"python": "", "console": "!"}.get(example.kind, f"%%writefile {example.kind}\n")
            stream = {"name": "stdout", "output_type": "stream", "text": example.shown.splitlines(True)}
            add("code", magic + example.code, execution_count=None, outputs=[stream] if example.shown else [])
    add("markdown", text[prose:])
    kernel = {"display_name": "Python 3", "language": "python", "name": "python3"}
    book = {"cells": cells, "metadata": {"kernelspec": kernel}, "nbformat": 4, "nbformat_minor": 5}
    return json.dumps(book, indent=1, ensure_ascii=False) + "\n"


if __name__ == "__main__":
    for each in [Path(name).resolve() for name in sys.argv[1:]] or PAGES:
        rewrite(each)
        if each == TUTORIAL:
            each.with_suffix(".ipynb").write_text(notebook(each))
