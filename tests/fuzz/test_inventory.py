"""A new parser must get a target, or a reason why it needs none.

A module counts as parsing if it names one of `PARSING`, and as fuzzed if some target's sample runs
a function of it that does. Parsers written without these libraries are not found.
"""

import ast
import re
import sys
from pathlib import Path

import pytest

if sys.platform != "linux":
    pytest.skip("the fuzzer runs only on Linux", allow_module_level=True)

from fuzz.targets import TARGETS

from privdrift import streams

ROOT = Path(streams.__file__).parents[1]
FOLDERS = ("attacks", "cli", "dashboards", "learners", "monitor", "streams", "studies")
PARSING = re.compile(
    r"(^|\.)((json|tomllib|pickle|yaml|np|numpy|torch)\.(safe_)?load(s|_file)?|(load_|un)seal(ed)?"
    r"|unstamp|deserialize|sqlite3\.connect|ipc\.(open_stream|read_schema)|ParquetFile|read_csv"
    r"|ZipFile|tarfile\.open|struct\.unpack|Image\.open|dcmread|InferenceSession|urlsplit)$"
)

WITHOUT_A_TARGET = {
    "a snapshot's part, which is read only once its SHA-256 has matched": """
        learners/training/replay_buffer.py learners/federated/client.py
        learners/federated/attendance.py learners/networks/network.py
        learners/training/matching/partners.py learners/private/units.py
        learners/external/publishing.py learners/training/stepper.py
        learners/training/learner.py learners/training/adversary.py""",
    "a value of records.sqlite, whose checksum has matched": """
        monitor/api/columns.py monitor/api/forms.py""",
    "nothing but `load_sealed`, which other targets run, on a file in a bucket": """
        learners/snapshots/ledger_copies.py streams/run/in_bucket.py streams/storage/lease.py""",
    "what privdrift has just made, or a file of the package": """
        dashboards/grafana/boards.py streams/datasets/own/regroup.py studies/ood/published.py""",
    "fuzzed by test_history.py": "monitor/history/file.py monitor/history/rows.py",
    "fuzzed by test_run_files.py": "learners/snapshots/manifest.py streams/run/folder.py",
    "a comparison's own files, under a checksum; a damaged fit is made again": """
        monitor/recipes/store.py""",
    "a waiting record or label, whose checksum has matched": "streams/ingest/waiting.py",
    "a database that it has just made in memory": "streams/ingest/sampling.py",
    "given damaged messages by test_decoder.py": "streams/ingest/schema_readers.py",
    "a booster's own description of itself": "monitor/api/libraries.py",
    "lines from another process of the same monitor": "monitor/serving/http_process.py",
}


def parsing_lines(source):
    names = (n for n in ast.walk(ast.parse(source)) if isinstance(n, ast.Call))
    return {call.lineno for call in names if PARSING.search(ast.unparse(call.func))}


def run_by_the_samples(folder):
    """The code of every function that a sample's reading enters, in this thread."""
    entered, before = set(), sys.getprofile()
    for name, target in TARGETS.items():
        path = target.lay_out(folder / name, target.sample)
        target.read(path)  # so that no import is counted
        sys.setprofile(lambda frame, *_: entered.add(frame.f_code))
        try:
            target.read(path)
        finally:
            sys.setprofile(before)
    return entered


@pytest.mark.filterwarnings("ignore")
def test_every_module_that_parses_is_fuzzed_or_has_a_reason(tmp_path):
    run = {(c.co_filename, line) for c in run_by_the_samples(tmp_path) for *_, line in c.co_lines()}
    missed = {
        file.relative_to(ROOT).as_posix()
        for folder in FOLDERS
        for file in (ROOT / folder).rglob("*.py")
        if (lines := parsing_lines(file.read_text("utf-8")))
        and not any((str(file), line) in run for line in lines)
    }
    unknown = sorted(missed - set(" ".join(WITHOUT_A_TARGET.values()).split()))
    assert not unknown, f"add a target, or a reason to WITHOUT_A_TARGET, for: {' '.join(unknown)}"


def test_calls_are_found_and_words_are_not():
    source = "# json.loads(a)\nb = json.dumps(a)\nc = safetensors.numpy.load(b)\njson.loads(c)"
    assert parsing_lines(source) == {3, 4}
