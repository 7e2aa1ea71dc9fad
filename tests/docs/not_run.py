"""The commands of the docs that no test of the docs runs: why, and what is checked instead."""

import re
import subprocess
import tomllib

from docs import parsing
from privdrift.learners.federated.flower.programs import environment
from support.runs import ROOT


def paths(line):
    """Those of the repository exist, and so does a privdrift command within the line."""
    for path in re.findall(r"(?<![\w/.])(?:deploy|tests|compose)(?:/[\w./-]+|\.yaml)", line):
        if path.endswith(".env"):  # the reader writes these
            continue
        assert (ROOT / path).exists() or (ROOT / "deploy" / path).exists(), f"there is no {path}"
    if inner := re.search(r" exec .* (privdrift \w.*)", line):
        parsing.whole(inner[1])


def make(line):
    assert f"\n{line.split()[1]}:" in (ROOT / "Makefile").read_text(), "there is no such target"
    paths(line)


def extras(line):
    known = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    if folder := re.search(r"(?:\./|#subdirectory=)([\w/]+)", line):
        assert (ROOT / folder[1] / "pyproject.toml").exists(), "there is no such package"
    else:
        assert set(re.search(r"\[(.+)\]", line)[1].split(",")) <= known.keys(), "no such extra"


def services(line):
    word = re.search(r"services (\w+)", line)[1]
    assert f"\n  {word} " in (ROOT / "deploy/services").read_text(), "its usage lacks that command"


def variables(line):
    source = "".join(f.read_text() for f in ROOT.glob("[!.]*/**/*") if f.suffix in _SOURCE)
    for name in re.findall(r"(\w+)=", line):
        assert name in source, f"nothing reads or sets {name}"


def flower_flags(line):
    command = [line.split()[0], "--help"]
    usage = subprocess.check_output(command, env=environment(None) | {"COLUMNS": "300"}, text=True)
    assert set(re.findall(r"--[\w-]+", line)) <= set(re.findall(r"--[\w-]+", usage))


def elsewhere(line):
    """Nothing more to check here: the reason names the test."""


_SOURCE = (".py", ".yaml")
NOT_RUN = [
    (r"make ", "it installs, or runs these tests", make),
    (r"\. \.venv/bin/activate$", "the tests run in that environment", elsewhere),
    (r"pip install ", "it needs a registry", extras),
    (r"(\w+=\S+ )*(\.venv/bin/)?pytest ", "it runs other tests", paths),
    (r"python tests/", "test_bare_machine.py runs it", paths),
    (r"python benchmarks/", "it takes minutes", parsing.benchmark),
    (r'(eval "\$\()?deploy/services ', "the tests use the services that it starts", services),
    (r"(cd )?deploy\b", "tests/deploy runs these scripts", paths),
    (r"(docker|kubectl) ", "it needs a container engine or a cluster", paths),
    (r"(export|\(umask) ", "it only sets up a command that is not run", variables),
    (r"prometheus ", "test_quick_start.py runs it, on free ports", elsewhere),
    (r"privdrift dashboards push ", "it needs Grafana", parsing.whole),
    (r"privdrift .*engine=flower", "a round takes ten seconds or more", parsing.whole),
    (r"flower-super(link|node) ", "it needs other hosts and their certificates", flower_flags),
]
"""How a command starts, the reason, and its check."""
