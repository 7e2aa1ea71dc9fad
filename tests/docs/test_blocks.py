"""Every code block of every page runs, or is listed with a reason and checked."""

import re
import shutil

import pytest
from docs.not_run import NOT_RUN
from docs.pages import PAGES, blocks
from docs.reader import UNKNOWN

from privdrift.streams import InputError

WITH_BLOCKS = [page for page in PAGES if list(blocks(page))]
APART = ("quick-start", "fixing-a-leak")


def read(reader, page):
    for block in blocks(page):
        try:
            reader.read(block)
        except Exception as error:
            error.add_note(f"The block: {block.place}")
            raise


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [page for page in WITH_BLOCKS if page.stem not in APART], ids=lambda page: page.name
)
def test_the_page_works_as_it_is_written(reader, page):
    read(reader, page)


def test_the_leak_is_fixed_at_the_price_that_the_page_gives(reader, real_data):
    shutil.copy(real_data / "tables/adult.csv.gz", reader.folder)
    read(reader, page := next(page for page in PAGES if page.stem == "fixing-a-leak"))
    comparison = reader.names["comparison"]
    price = -comparison.rows[-1]["balanced_accuracy_difference"].value
    assert comparison.reason in page.read_text()
    assert f"price is {100 * price:.1f} points" in page.read_text()


def test_each_listed_command_is_still_on_a_page():
    every = [block for page in WITH_BLOCKS for block in blocks(page) if block.language == "sh"]
    lines = [line for block in every for line, _ in block.commands()]
    assert [start for start, *_ in NOT_RUN if not any(re.match(start, x) for x in lines)] == []


@pytest.mark.parametrize(
    ("text", "fault", "words"),
    [
        ("    rsync a b", AssertionError, UNKNOWN),
        ("```rust\nfn main() {}\n```", AssertionError, UNKNOWN),
        ("```text\nprivdrift demo\n```", AssertionError, "fence it as sh"),
        ("1. Then:\n\n       privdrift audit scores.csv --jsn", AssertionError, "No such option"),
        ("    privdrift audit scores.csv  # exits with 3", AssertionError, "Verdict"),
        ("    privdrift audit \\\n        gone.csv", InputError, "gone.csv"),
        ("    [learner]\n    epoch = 2", InputError, "unknown config key"),
        ("```python\nfrom privdrift.monitor import Gone\n```", ImportError, "Gone"),
        ("    make test && make gone", AssertionError, "no such target"),
        ("    python benchmarks/drift_alarms.py --gone", AssertionError, "refuses"),
    ],
)
def test_a_wrong_block_fails(reader, tmp_path, text, fault, words):
    (page := tmp_path / "page.md").write_text(f"{text}\n")
    with pytest.raises(fault, match=re.escape(words)):
        read(reader, page)
