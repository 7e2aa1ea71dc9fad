from collections import Counter

import numpy as np
import pytest
from PIL import Image

from privdrift.streams import Batch, DataSettings, InputError, Rejected
from privdrift.streams.datasets import load_dataset
from privdrift.streams.transport.dead_letters import read_dead_letters
from privdrift.streams.transport.evaluation import read_evaluation, read_header
from privdrift.streams.transport.planner import lead_plan
from privdrift.streams.transport.replay import ReplaySettings, replay
from support.streams import bare_run

SITES = ("Ayr", "Ely", "St Ives")
COLUMNS = {"label": "ill", "id": "key", "domain": "site", "match": "pair", "attributes": ["sex"]}


@pytest.fixture
def table(tmp_path):
    """Of 60 rows, one spells its site otherwise, one lacks its label, and two their match."""
    lines = ["key,site,pair,sex,dose,ill"]
    for n in range(60):
        site = "st ives" if n == 5 else SITES[n % 3]
        pair, ill = "" if n < 2 else n // 3, "" if n == 8 else n // 3 % 2
        lines.append(f"{n},{site},{pair},{'fm'[n % 2]},{n / 7},{ill}")
    (tmp_path / "t.csv").write_text("\n".join(lines))
    return tmp_path / "t.csv"


def read(path, **keys):
    dataset = load_dataset(DataSettings(name="file", path=path, **keys), 0)
    items, tests = list(dataset.records()), list(dataset.evaluation())
    records = Batch.concat([item for item in items if isinstance(item, Batch)])
    rejected = {r.place.rpartition("/")[2]: r.reason for r in items if isinstance(r, Rejected)}
    return dataset, records, Batch.concat(tests) if tests else None, rejected


def test_a_tables_targets_reach_the_evaluation_topic_and_never_the_records(table, tmp_path):
    dataset, run = read(table, **COLUMNS, targets=["St_Ives"])[0], bare_run(tmp_path / "run")
    with run.connect() as stream:
        replay(stream, dataset, ReplaySettings())
        schema, letters = read_header(stream).schema, list(read_dead_letters(stream))
        ((_, records),) = lead_plan(stream, run.window, 1)
        (tests,) = read_evaluation(stream)
    assert (schema.sources, schema.features) == (("Ayr", "Ely"), ("sex", "dose"))
    assert records.id.tolist() == [str(n) for n in range(60) if n % 3 < 2]
    assert tests.id.tolist() == [str(n) for n in range(2, 60, 3) if n != 8]
    assert (set(tests.split), set(tests.attributes["sex"])) == ({"test"}, {"f", "m"})
    assert tests.match.tolist() == [str(int(key) // 3) for key in tests.id]
    assert [letter["place"] for letter in letters] == [f"{table}, row 10"]


def test_a_record_without_a_match_matches_no_other(table):
    dataset, records, tests, _ = read(table, **COLUMNS)
    assert (len(records), len(dataset.schema.sources), tests) == (60, 4, None)
    assert sorted(Counter(records.match).values()) == [1, 1, 1] + [3] * 19


def test_domains_come_in_turn_as_cohorts_and_a_limit_counts_in_each(table):
    dataset, records, tests, _ = read(table, **COLUMNS, cohort="site", targets=["Ayr"], limit=3)
    assert Counter(records.cohort) == {"Ely": 3, "St Ives": 3, "st ives": 1}
    assert (dataset.size, tests.id.tolist(), tests.cohort) == (7, ["0", "3", "6"], None)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"targets": ["Eli"]}, "no record has the domain 'Eli'.*Ely"),
        ({"targets": SITES}, "lists every domain"),
        ({"targets": ["Ayr"], "domain": None}, r"Name it as data\.domain"),
        ({"targets": [8.0], "domain": "key"}, "no record of the target '8' has a label"),
        ({"match": "pare"}, "no column 'pare', which data.match names"),
        ({"sources": ["Ayr"]}, "a table has no use for data.sources"),
        ({"image_size": 28}, "a table has no use for data.image_size"),
    ],
)
def test_targets_and_keys_that_do_not_fit_the_table_are_refused(table, keys, message):
    with pytest.raises(InputError, match=message):
        read(table, **COLUMNS | keys)


def test_too_many_domains_go_unlisted_and_cannot_have_targets(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text("site,dose,ill\n" + "".join(f"s{n},{n / 7},{n % 2}\n" for n in range(1002)))
    assert read(path, label="ill", domain="site")[0].schema.sources == ()
    with pytest.raises(InputError, match="may be 1,000 domains"):
        read(path, label="ill", domain="site", targets=["s1"])


@pytest.mark.parametrize(
    ("keys", "message"), [({"targets": ["Ayr"]}, "no targets"), ({"arrival": "in_turn"}, "none of")]
)
def test_a_topic_refuses_the_keys_of_finite_streams(keys, message):
    with pytest.raises(ValueError, match=message):
        DataSettings(name="topic", topic="t", label="ill", domain="site", **keys)


def save(root, *names):
    """An image's one shade is its place among the names."""
    for shade, name in enumerate(names):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (4, 4), shade).save(root / name)
    return {name: shade for shade, name in enumerate(names)}


@pytest.mark.parametrize(("level", "layout"), [("folder", "{0}/{1}"), ("subfolder", "{1}/{0}")])
def test_folders_name_domains_and_file_names_match_across_them(tmp_path, level, layout):
    kinds = {"art": "png", "photo": "bmp", "sketch": "png"}
    shades = save(
        tmp_path,
        *(
            f"{layout.format(domain, pet)}/{n}.{suffix}"
            for domain, suffix in kinds.items()
            for pet in ("NA", "dog")
            for n in range(5)
        ),
    )
    (tmp_path / layout.format("sketch", "dog") / "cut.png").touch()
    keys = {"domain": level, "match": "file", "targets": ["sketch"]}
    dataset, records, tests, rejected = read(tmp_path, **keys, group="file")
    assert (dataset.schema.classes, dataset.schema.sources) == (("NA", "dog"), ("art", "photo"))
    assert (dataset.size, len(tests), set(tests.domain)) == (20, 10, {"sketch"})
    assert list(rejected) == ["cut.png"]
    assert (
        records.match[::2].tolist() == records.match[1::2].tolist() == records.group[::2].tolist()
    )
    assert set(records.match) == set(tests.match) >= {"NA/0", "dog/0"}
    for batch in (records, tests):
        assert batch.x[:, 0, 0, 0].tolist() == [shades[name] for name in batch.id]
        assert batch.y.tolist() == ["dog" in name for name in batch.id]
    assert dataset.note == ""
    ungrouped, in_turn, *_ = read(tmp_path, **keys, cohort=level)
    assert in_turn.cohort.tolist() == ["art"] * 10 + ["photo"] * 10
    assert "hides leakage" in ungrouped.note


METADATA = """File Name;Ill;Site;Patient;Sex
a.png;yes;Ayr;1;f
.\\deep\\b.png;no;Ayr;2.0;m
c;no;Ely;2;
d.png;NA;Ely;3;f
e.png;yes;Ayr;;f
gone.png;yes;Ayr;4;f
a.png;yes;Ayr;1;f
"""
FROM_TABLE = {"label": "ill", "domain": "site", "group": "patient", "attributes": ["sex"]}


@pytest.fixture
def described(tmp_path):
    save(tmp_path, "a.png", "deep/b.png", "deep/c.png", "d.png", "e.png", "unlisted.png")
    (tmp_path / "metadata.csv").write_text(METADATA)
    return tmp_path


def test_a_metadata_table_gives_images_their_columns_and_none_is_lost(described):
    dataset, records, tests, rejected = read(described, **FROM_TABLE, targets=["Ely"])
    assert (dataset.schema.classes, dataset.schema.sources) == (("no", "yes"), ("Ayr",))

    def rows(b):
        return sorted(zip(b.x[:, 0, 0, 0], b.id, b.y, b.group, b.attributes["sex"], strict=True))

    assert rows(records) == [(0, "a.png", 1, "1", "f"), (1, "deep/b.png", 0, "2", "m")]
    assert rows(tests) == [(2, "deep/c.png", 0, "2", "(missing)")]
    assert rejected == {
        "metadata.csv, row 7": "the folder has no such image",
        "unlisted.png": "the metadata has no row for the image",
        "e.png": "the group 'patient' is missing",
        "d.png": "the record is in a target domain, and has no label",
    }


def test_labels_that_differ_only_in_spelling_are_warned_of(described):
    (described / "metadata.csv").write_text(METADATA.replace("c;no", "c;No."))
    assert "'No.' and 'no' are read as two classes" in read(described, **FROM_TABLE)[0].note


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "no column 'sex' for data.attributes.*metadata.csv"),
        (METADATA.replace("Site", "Sight"), "no column 'site', which data.domain names"),
        (METADATA.replace("File Name", "Picture"), "Name it file_name"),
        (METADATA + "a.png;no;Ayr;1;f\n", "row 9: an earlier row says otherwise"),
        (METADATA + "f;no;Ayr;1;f\n", "row 9: 'f' could be"),
        (METADATA.replace("no;", "yes;"), "1 different values of 'ill'"),
        ("file,ill,site,patient,sex\nz.png,1,2,3,4\n", "no row of .* names an image"),
    ],
    ids=range(7),
)
def test_metadata_that_does_not_fit_the_images_is_refused(described, content, message):
    save(described, "f.png", "deep/f.png")
    table = described / "metadata.csv"
    table.unlink() if content is None else table.write_text(content)
    with pytest.raises(InputError, match=message):
        read(described, **FROM_TABLE)


def test_classes_are_not_taken_for_domains(tmp_path):
    save(tmp_path, "cat/1.png", "dog/1.png")
    with pytest.raises(InputError, match="each class within each domain"):
        read(tmp_path, domain="folder")
    assert np.unique(read(tmp_path)[1].y).tolist() == [0, 1]
