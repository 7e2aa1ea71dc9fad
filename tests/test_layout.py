import ast
import doctest
import importlib
import re
import subprocess
import sys
from collections import Counter
from graphlib import TopologicalSorter

import pytest

from support.runs import ROOT

MAY_IMPORT = {
    "attacks": set(),
    "streams": set(),
    "learners": {"streams"},
    "monitor": {"attacks", "streams", "learners"},
    "dashboards": {"monitor"},
    "studies": {"attacks", "streams", "learners", "monitor", "dashboards"},
    "cli": {"attacks", "streams", "learners", "monitor", "dashboards", "studies"},
}
ROOMS = {
    "streams": {
        "tasks": "",
        "storage": "",
        "tables": "storage",
        "columns": "storage tables",
        "log": "storage",
        "transport": "storage log",
        "run": "storage log transport",
        "datasets": "tables columns transport",
        "ingest": "storage tables columns log transport run",
        "erasure": "storage tables columns log transport run ingest",
    },
    "learners": {
        "networks": "",
        "objectives": "networks",
        "training": "networks objectives",
        "private": "networks objectives training",
        "snapshots": "private",
        "river": "snapshots",
        "federated": "networks training private snapshots",
        "external": "snapshots",
    },
    "monitor": {
        "catalogue": "",
        "leakage": "",
        "alerts": "leakage",
        "pool": "leakage",
        "history": "alerts pool",
        "score_file": "leakage alerts pool",
        "probes": "pool score_file",
        "drift": "",
        "stability": "leakage alerts pool probes",
        "learner_checks": "leakage pool probes",
        "measurer": "leakage alerts pool probes drift stability learner_checks",
        "inspector": "pool history probes measurer",
        "serving": "",
        "live": "alerts pool history probes stability learner_checks inspector serving",
        "explain": "leakage alerts pool",
        "reaudit": "leakage alerts pool history probes measurer inspector live explain",
        "api": "alerts pool history probes drift inspector explain",
        "recipes": "leakage alerts pool history probes api",
        "callbacks": "api",
    },
    "cli": {
        "output": "",
        "config": "",
        "run_folder": "output config",
        "processes": "output config run_folder",
        "commands": "output config run_folder processes",
    },
}
"""What each subpackage may import within its folder, besides the files at the folder's top."""
ENTRY_POINTS = {
    *("learners.loop", "learners.epochs", "learners.factory", "learners.erasure"),
    *("monitor", "monitor.erasure", "cli.main", "cli.__main__"),
}
"""They may import all of their folder, and nothing else in it imports them."""
SHARED = re.compile(
    r"(learners|monitor)\.\w+\.settings|learners\.objectives|monitor\.(alerts(\.kinds)?|catalogue.*)"
    r"|streams\.tasks.*"
)
"""Settings and names, which count as files at the top."""
EXCEPTIONS = {
    ("streams.settings", "streams.columns.cells"),
    ("learners.training.descent", "learners.private.descent"),
}
"""Each is imported inside a function."""
FILES = sorted(
    path.relative_to(ROOT) for name in MAY_IMPORT for path in (ROOT / name).rglob("*.py")
)


def imports(file):
    """Each imported module's full name, and whether the import was relative."""
    package = ".".join(("privdrift", *file.parts[:-1]))
    for node in ast.walk(ast.parse((ROOT / file).read_text())):
        if isinstance(node, ast.Import):
            yield from ((alias.name, False) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from ((f"{base}.{alias.name}", node.level > 0) for alias in node.names)


def test_imports_are_relative_and_go_one_way():
    wrong = [
        f"{file}: {name}"
        for file in FILES
        for name, relative in imports(file)
        if name.startswith("privdrift.")
        and not (relative and name.split(".")[1] in {file.parts[0], *MAY_IMPORT[file.parts[0]]})
    ]
    assert wrong == []


def module_of(file):
    return ".".join(file.with_suffix("").parts).removesuffix(".__init__")


@pytest.fixture(scope="module")
def graph():
    """Each module's imports of others, also those in functions and for types alone."""
    modules = {module_of(file): file for file in FILES}

    def source(name):
        name = name.removeprefix("privdrift.")
        return name if name in modules else name.rpartition(".")[0]

    return {
        module: {source(name) for name, relative in imports(file) if relative} - {module}
        for module, file in modules.items()
    }


def room_of(module):
    folder, room, *_ = *module.split("."), ""
    return room if room in ROOMS[folder] and not SHARED.fullmatch(module) else None


def is_allowed(module, imported):
    folder = module.partition(".")[0]
    if folder not in ROOMS or imported.partition(".")[0] != folder or module in ENTRY_POINTS:
        return True
    own, other = room_of(module), room_of(imported)
    below = ROOMS[folder][own].split() if own else ()
    return imported not in ENTRY_POINTS and other in (None, own, *below)


def test_imports_go_one_way_within_each_folder(graph):
    pairs = ((module, each) for module, imported in graph.items() for each in imported)
    assert {pair for pair in pairs if not is_allowed(*pair)} == EXCEPTIONS


def test_no_imports_form_a_circle(graph):
    TopologicalSorter(graph).prepare()
    for rooms in ROOMS.values():
        TopologicalSorter({room: below.split() for room, below in rooms.items()}).prepare()


@pytest.mark.parametrize("folder", ROOMS)
def test_each_subpackage_has_its_place_in_the_order_and_tests_mirror_them(folder):
    packages = {file.parent for file in FILES if file.parts[0] == folder}
    assert {path.parts[1] for path in packages if path.parts[1:]} <= ROOMS[folder].keys()
    tests = (ROOT / "tests" / folder).rglob("test_*.py")
    assert {file.parent.relative_to(ROOT / "tests") for file in tests} <= packages


def test_no_two_classes_share_a_name():
    trees = (ast.parse((ROOT / file).read_text()) for file in FILES)
    names = Counter(n.name for tree in trees for n in tree.body if isinstance(n, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1 and name[0] != "_"] == []


def test_attacks_need_no_torch_and_no_files():
    used = {n.split(".")[0] for f in FILES if f.parts[0] == "attacks" for n, _ in imports(f)}
    assert "numpy" in used
    assert not used & {"torch", "pathlib", "os", "io", "sqlite3", "pyarrow"}


def test_importing_a_package_or_the_command_imports_nothing_heavy():
    modules = ", ".join(f"privdrift.{name}" for name in (*MAY_IMPORT, "cli.main", "cli.config"))
    code = f"import sys, {modules}; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not loaded & {"torch", "sklearn", "river", "matplotlib", "kafka", "scipy.stats"}


@pytest.mark.parametrize("file", [f for f in FILES if ">>>" in (ROOT / f).read_text()], ids=str)
def test_docstring_examples_hold(file):
    name = ".".join(("privdrift", *file.with_suffix("").parts)).removesuffix(".__init__")
    failed, attempted = doctest.testmod(importlib.import_module(name))
    assert (failed, attempted > 0) == (0, True)


def test_the_readme_links_every_page_and_links_between_pages_resolve():
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    links = {
        page: {
            (page.parent / target).resolve()
            for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
        }
        for page in pages
    }
    assert [target for targets in links.values() for target in targets if not target.exists()] == []
    assert set(pages[1:]) - links[pages[0]] == set()
