"""Rewrites the figures of the README from the pages in this folder. With --check it only compares them."""

import re
import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path

RESULTS = Path(__file__).parent
README = RESULTS.parent / "README.md"
SECTION = re.compile(r"(?<=<!-- results/headlines.py writes this. -->\n).*?(?=^## )", re.S | re.M)


def tables(text: str) -> Iterator[list[dict[str, str]]]:
    for table in re.findall(r"(?:^\|.*\n)+", text, re.M):
        headings, _, *body = (re.split(r" *(?<!\\)\| *", line)[1:-1] for line in table.splitlines())
        yield [dict(zip(headings, cells, strict=True)) for cells in body]


def rows(page: str) -> list[dict[str, str]]:
    return [row for table in tables((RESULTS / page).read_text()) for row in table]


def totals(page: str) -> list[dict[str, int]]:
    return [
        {heading: int(cell) for heading, cell in row.items() if cell.isdigit()}
        for row in rows(page)
        if next(iter(row.values())).strip("*") == "all"
    ]


def measure(page: str, name: str) -> tuple[str, ...]:
    """The groups of `name` in the first row of two cells that it matches, and then that row's value."""
    pairs = (list(row.values()) for row in rows(page) if len(row) == 2)
    return next((*match.groups(), value) for label, value in pairs if (match := re.fullmatch(name, label)))


def count(page: str, name: str) -> int:
    return int(measure(page, name)[0])


def disagree(times: int) -> str:
    return f"disagree {times} times" if times else "never disagree"


def bullets() -> Iterator[str]:
    [corpus] = totals("proofs.md")
    [median] = measure("proofs.md", r"Median of \d+ proved functions")
    [growth] = measure("proofs.md", r"A GPU product of 4096\^3 against 128\^3.*")
    yield (
        f"**Proofs.** Of the [corpus's](results/proofs.md) {corpus['cases']} right and wrong pairs, "
        f"{corpus['proved']} are proved, {corpus['refuted']} refuted and {corpus['unknown']} unknown, and "
        f"{corpus['as expected']} verdicts are the expected ones. The median proof of a schedule takes "
        f"{median}, and a 4096³ product takes {growth} the time of a 128³ one."
    )

    def mutants(*headings: str) -> int:
        return sum(total[heading] for total in totals("mutants.md") for heading in headings)

    cases, findings = map(int, measure("sweep-rate.md", r"Findings in those (\d+) cases"))
    yield (
        f"**Trust.** On {mutants('Mutants'):,} [mutated programs](results/mutants.md) the prover and the "
        f"interpreter {disagree(mutants('Disagreements'))}, and "
        f"{mutants('Unknown, right when run', 'Unknown, wrong when run')} are unknown. On {cases:,} "
        f"[random schedules](results/sweep-rate.md) the prover, the compiled code and Eigen "
        f"{disagree(findings)}, and {count('sweep-rate.md', 'Unknown')} are unknown."
    )

    def builds(name: str) -> str:
        return f"{count('tvm-builds.md', name):,}"

    yield (
        f"**Against real TVM.** TVM 0.27 [built and ran](results/tvm-builds.md) "
        f"{builds('Proved, built and run')} proved random schedules, and {builds('... and right')} gave the "
        f"right result. Another {builds('Unknown because of .*')} were unknown because of its lowering, and "
        f"it did build {builds('wrong')} of those wrongly. Other reasons left "
        f"{builds('Unknown')} unknown."
    )
    [kernels] = totals("deployment.md")
    lowered = measure("lowered.md", "Proved end to end")[0].partition(",")[0]
    yield (
        f"**Real kernels.** Of {sum(kernels.values())} pairs from [a language model, a vision model and "
        f"single operators](results/deployment.md), {kernels['proved']} are proved, {kernels['refuted']} "
        f"refuted, {kernels['unknown']} unknown and {kernels['error']} not read. For {lowered} tuned and "
        f"dlight kernels, [what TVM lowers](results/lowered.md) is proved against the unscheduled program."
    )
    causes = sum("Cause" in row for row in rows("tvm-findings.md"))
    yield (
        f"**Bugs.** It has found [{causes} ways](results/tvm-findings.md) in which TVM 0.27's primitives, "
        f"passes, rules and operators make a wrong program."
    )
    yield (
        "**Speed.** The table holds the tuner's proved kernels against the fastest of oneDNN, OpenBLAS and "
        "Eigen on each layer, on one thread. Above 1, ours are faster."
    )


def speeds() -> Iterator[str]:
    yield "| Suite | CPU | Layers proved | Speed-up, in the geometric mean | On the weakest layer |"
    yield "|---|---|--:|--:|--:|"
    for page in ("cpu.md", "dot-products.md"):
        text = (RESULTS / page).read_text()
        for row in next(tables(text)):
            if row["on"] == "cpu, 1 thread":
                cpu = row.get("machine") or measure(page, "llvm")[0].partition(" for ")[2].partition(",")[0]
                cells = cpu, f"{row['proved']} of {row['layers']}", row["speed-up"], row["least"]
                yield f"| [{row['suite']}](results/{page}) | {' | '.join(cells)} |"


def figures() -> str:
    wrap = textwrap.TextWrapper(125, "- ", "  ", break_long_words=False, break_on_hyphens=False)
    plot = re.findall(r"^(!\[.*\]\()(.*)", (RESULTS / "cpu.md").read_text(), re.M)[0]
    return "\n".join(["", *map(wrap.fill, bullets()), "", *speeds(), "", "results/".join(plot), "", ""])


if __name__ == "__main__":
    text = README.read_text()
    current, places = SECTION.subn(lambda _: figures(), text)
    if places != 1 or (sys.argv[1:] == ["--check"] and current != text):
        sys.exit("README.md does not have the current figures")
    if current != text:
        README.write_text(current)
