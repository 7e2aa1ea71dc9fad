"""What the pages link to, and what they name in backticks, exists."""

import re
from functools import cache
from urllib.parse import unquote

import pytest
from docs.pages import PAGES, anchors, links, spans

from docs import parsing
from privdrift.cli.config.loading import build_config
from privdrift.monitor.catalogue import METRICS, PREFIX
from support.runs import ROOT

KEYS = {name: keys for name, keys in build_config({}).model_dump().items() if type(keys) is dict}
FOLDERS = ("attacks", "benchmarks", "cli", "dashboards", "deploy", "examples", "learners")
FOLDERS += ("monitor", "streams", "studies", "tests")
DOTTED = r"(?<![\w./-])(\w+)\.(?!(?:md|py|json|sqlite|toml|traceback|lock)\b)(\w+)\b(?![(*])"
"""Like a config key, and neither a file nor a call."""
NAME = r"--[\w-]+|[a-z0-9]+(_[a-z0-9]+)+|PRIVDRIFT_\w+"
NOT_OURS = {"prob_cat", "privdrift_default"}
"""Names of the reader's own, or of another program."""
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@cache
def sources():
    """Without tests/docs/, where a wrong name is quoted on purpose."""
    files = (file for name in FOLDERS for file in (ROOT / name).rglob("*") if file.is_file())
    return {
        file: file.read_text()
        for file in files
        if file.suffix in ("", ".py", ".toml", ".yml", ".yaml", ".html")
        and not {"docs", "data", "compatibility"} & set(file.relative_to(ROOT).parts)
        and not file.name.startswith(".")
    }


@cache
def known_words():
    words = re.findall(r"--[\w-]+|\w+", " ".join(sources().values()))
    return {*words, *parsing.flags(parsing.CLI)}


def leads_somewhere(page, link):
    path, _, anchor = unquote(link).partition("#")
    target = (page.parent / path).resolve() if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


def check(span):
    for section, key in re.findall(DOTTED, span):
        assert section not in KEYS or key in KEYS[section], "there is no such config key"
    if section := re.fullmatch(r"\[([a-z]+)\]", span):
        assert section[1] in KEYS, "there is no such section"
    for name in re.findall(rf"\b{PREFIX}(\w+)", span):
        assert re.sub("_(low|high)$", "", name) in METRICS, "there is no such metric"
    if span.startswith("privdrift "):
        parsing.mention(span.removeprefix("privdrift "))
    elif re.match(r"(python benchmarks/\w+\.py|\w+\.py )", span):
        parsing.benchmark(span)
    elif re.fullmatch(NAME, span) and PREFIX not in span:
        bound = re.sub("_(low|high)$", "", span) in METRICS
        assert bound or span in known_words(), "no metric, key, flag or variable has that name"
    for path in re.findall(rf"(?:^| )((?:{'|'.join(FOLDERS)})/[\w./-]+\.\w+|tests/[\w/*-]+)", span):
        assert any(ROOT.glob(path)) or path.endswith(".env"), "there is no such file"


@each_page
def test_links_and_their_anchors_lead_somewhere(page):
    assert [link for link in links(page) if not leads_somewhere(page, link)] == []


def test_pages_that_the_source_names_exist():
    named = {link for text in sources().values() for link in re.findall(r"docs/[\w.#-]+\w", text)}
    assert "docs/runbook.md#privacy-alert" in named
    assert [link for link in named if not leads_somewhere(PAGES[0], link)] == []


@each_page
def test_names_in_backticks_exist(page):
    faults = []
    for span in sorted(set(spans(page)) - NOT_OURS):
        try:
            check(span)
        except (AssertionError, OSError) as error:
            faults.append(f"`{span}`: {str(error).splitlines()[0]}")
    assert not faults, "\n".join(faults)


@pytest.mark.parametrize(
    "span",
    [
        *("learner.epoch = 2", "--set dp.epsilons=1", "[learners]", "mia_aucs", "--fail-on-alarm"),
        *('privdrift_mia_aucs{run="a"}', "privdrift judge DIR", "privdrift check DIR --serve"),
        "deploy/gone.yaml",
    ],
)
def test_a_wrong_name_is_caught(span):
    with pytest.raises(AssertionError):
        check(span)


def test_the_table_of_commands_has_each_command_and_only_its_flags():
    text = (ROOT / "docs/running.md").read_text().split("| Command | Does |")[1].split("\n\n")[0]
    cells = " ".join(re.findall(r"^\| (.+?) \|", text, re.M))
    forms = [form for form in re.findall("`(.+?)`", cells) if form[0].islower()]
    assert {form.split()[0] for form in forms} == set(parsing.CLI.commands)
    for form in forms:
        parsing.mention(form)
