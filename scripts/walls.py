"""Checks the includes of a source tree against the rules of docs/architecture.md.

usage: walls.py [ROOT]
"""

import graphlib
import re
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

TEST_FOLDERS = {"tests", "benchmarks", "fuzz"}


@dataclass
class Links:
    """The libraries that a CMakeLists.txt names, as the last part of each one's folder."""

    public: set[str]
    product: set[str]
    tests: set[str]


def read_links(text: str, libraries: set[Path]) -> Links:
    def names(part: str) -> set[str]:
        found = set(re.findall(r"tirproof::(\w+)", part))
        # TIRPROOF_LIBRARIES is all of them, and TIRPROOF_LIBRARIES_IN_BACKENDS those under backends/.
        for top in re.findall(r"TIRPROOF_LIBRARIES(?:_IN_(\w+))?", part):
            found |= {folder.name for folder in libraries if folder.is_relative_to(top.lower())}
        return found

    text = re.sub(r"#.*", "", text)
    call = re.search(r"tirproof_library\([^)]*", text)
    product = call[0].partition("TEST_LINKS")[0] if call else text
    return Links(names(product.partition("PRIVATE")[0]), names(product), names(text))


def reach(direct: set[str], links: dict[str, Links]) -> set[str]:
    """These libraries, and those that they link publicly."""
    found = direct & links.keys()
    wider = found.union(*(links[name].public & links.keys() for name in found))
    return found if wider == found else reach(wider, links)


def cycles(edges: dict[tuple[Path, Path], str]) -> Iterator[str]:
    """Reports a cycle, takes its edges away, and looks again."""
    while True:
        graph = graphlib.TopologicalSorter[Path]()
        for user, used in edges:
            graph.add(used, user)
        try:
            graph.prepare()
            return
        except graphlib.CycleError as error:
            ring = error.args[1]
            includes = [edges.pop(edge) for edge in pairwise(ring)]
            yield "\n  ".join([f"a cycle among folders: {' -> '.join(map(str, ring))}", *includes])


def violations(root: Path) -> Iterator[str]:
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", ":!corpora", ":!docs"]
    names = subprocess.run(listing, cwd=root, check=True, capture_output=True, text=True).stdout.split("\0")
    files = sorted({Path(name) for name in names if (root / name).is_file()})
    lists = {file.parent: file for file in files if file.name == "CMakeLists.txt" and file.parent.name}
    links = {folder.name: read_links((root / file).read_text(), set(lists)) for folder, file in lists.items()}
    library_of = {file: folder for file in files for folder in reversed(file.parents) if folder in lists}
    among_folders: dict[tuple[Path, Path], str] = {}
    among_libraries: dict[tuple[Path, Path], str] = {}

    for file, library in library_of.items():
        if file.suffix not in (".h", ".cpp"):
            continue
        is_test = not TEST_FOLDERS.isdisjoint(file.parts)
        is_public = not is_test and "detail" not in file.parts
        own = links[library.name]
        linked = reach((own.tests if is_test else own.product) | {library.name}, links)
        for number, line in enumerate((root / file).read_text().splitlines(), 1):
            if "planted(" in line:
                yield f"{file}:{number}: a planted fault belongs in a patch"
            include = re.match(r'\s*#\s*include\s*["<](.+?)[">]', line)
            if not include:
                continue
            header = Path(include[1])
            place = f"{file}:{number}: includes {header}"
            owner = library_of.get(header)
            if owner is None:
                if (root / file.parent / header).is_file():
                    yield f"{place}, which must be named from the root"
                continue
            is_private = not (TEST_FOLDERS | {"detail"}).isdisjoint(header.parts)
            if owner != library and is_private:
                yield f"{place}, which is private to {owner}"
            elif is_private and is_public and file.suffix == ".h":
                yield f"{place}, a private header, in a public one"
            if owner.name not in linked:
                yield f"{place}, but {lists[library]} does not link tirproof::{owner.name}"
            if is_test or header.parent == file.parent:
                continue
            if owner != library:
                among_libraries.setdefault((library, owner), place)
            # The sources behind a folder's public headers stand above its subfolders, the headers below.
            elif not (is_public and file.suffix == ".cpp" and file.parent in header.parents):
                among_folders.setdefault((file.parent, header.parent), place)
    yield from cycles(among_libraries)
    yield from cycles(among_folders)


if __name__ == "__main__":
    found = list(violations(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parents[1]))
    sys.exit("\n".join(found) or 0)
