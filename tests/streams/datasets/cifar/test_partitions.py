import subprocess
import sys
from collections import Counter

import numpy as np
import pytest

from privdrift.streams import Batch, InputError
from privdrift.streams.dataset import DataSettings
from privdrift.streams.datasets.cifar import partitions
from support import cifar


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return cifar.write_python(tmp_path_factory.mktemp("cifar"))


def load(path, seed=0, **settings):
    """The training and the test records."""
    dataset = partitions.load(DataSettings(path=path, **settings), seed)
    train, test = (Batch.concat(list(part())) for part in (dataset.records, dataset.evaluation))
    assert dataset.size == len(train)
    return train, test


def counts(batch):
    """Records by fine class (rows) and partition (columns)."""
    found = Counter(zip(batch.attributes["fine_class"], batch.cohort, strict=True))
    return np.array([[found[fine, cohort] for cohort in "ABCD"] for fine in cifar.FINE_NAMES])


def test_each_partition_gets_one_whole_class_of_a_superclass_and_a_quarter_of_the_fifth(folder):
    train, test = load(folder)
    expected = sorted([[8, 0, 0, 0], [0, 8, 0, 0], [0, 0, 8, 0], [0, 0, 0, 8], [2, 2, 2, 2]])
    assert all(sorted(counts(train)[coarse::20].tolist()) == expected for coarse in range(20))
    assert (counts(train) == 2 * counts(test)).all()


def test_iid_partitions_have_the_same_classes(folder):
    train, test = load(folder, mixing="iid")
    assert (counts(train) == 2).all() and (counts(test) == 1).all()


@pytest.mark.parametrize("concentration", [0.001, 0.2, 1.0])
def test_dirichlet_shares_have_the_variance_of_their_distribution(folder, concentration):
    train, test = load(folder, mixing="dirichlet", concentration=concentration)
    assert (counts(train).sum(axis=1) == 8).all()
    variance = (1 / 4) * (3 / 4) / (4 * concentration + 1)
    assert np.var(counts(train) / 8) == pytest.approx(variance, rel=0.25)
    # Each of a share's two cuts is rounded to a whole record.
    assert np.abs(counts(train) / 8 - counts(test) / 4).max() <= 1 / 8 + 1 / 4


def test_order_and_limit_select_from_the_same_partitions(folder):
    whole, whole_test = load(folder)
    train, test = load(folder, order="DB", limit=30)
    assert "".join(train.cohort) == "D" * 30 + "B" * 30
    assert "".join(test.cohort) == "".join(cohort * 30 for cohort in "ABCD")
    assert train.id.tolist() == [i for c in "DB" for i in whole.id[whole.cohort == c][:30]]
    assert set(test.id) < set(whole_test.id)


def test_only_test_records_have_a_split_and_no_id_repeats(folder):
    train, test = load(folder)
    assert train.split is None and set(test.split) == {"test"}
    assert len({*train.id, *test.id}) == 1200


def test_records_are_shuffled_within_a_partition(folder):
    train, _ = load(folder)
    assert np.mean(np.diff(train.y) == 0) < 0.1


def test_the_seed_decides_the_stream_but_not_the_ids(folder):
    first, again, other = (load(folder, seed)[0] for seed in (1, 1, -2))
    assert first.id.tolist() == again.id.tolist()
    assert (counts(first) != counts(other)).any()
    assert {*zip(first.id, first.content(), strict=True)} == {
        *zip(other.id, other.content(), strict=True)
    }


@pytest.mark.parametrize("order", ["", "ABE", "ABA", "abcd", "A,B"])
def test_a_bad_order_is_refused(folder, order):
    with pytest.raises(InputError, match=r"data\.order"):
        load(folder, order=order)


def test_loading_from_a_folder_does_not_import_torch(folder):
    script = (
        "import sys; from privdrift.streams.datasets.cifar.partitions import DataSettings, load;"
        "list(load(DataSettings(path=sys.argv[1]), 0).records()); sys.exit('torch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, folder], check=True)


def test_the_real_data_has_its_published_counts_and_channel_means(real_data):
    dataset = partitions.load(DataSettings(path=real_data / "cifar100"), 0)
    sums, cells, ids, people = np.zeros(3), Counter(), set(), set()
    for batch in dataset.records():
        sums += batch.x.sum(axis=0, dtype=np.int64).sum(axis=(0, 1))
        cells.update(zip(batch.cohort, batch.y.tolist(), strict=True))
        ids.update(batch.id)
        people.update(batch.attributes["fine_class"][batch.y == 14])
    assert sums / (50_000 * 1024 * 255) == pytest.approx([0.5071, 0.4865, 0.4409], abs=1e-4)
    assert cells == {(cohort, label): 625 for cohort in "ABCD" for label in range(20)}
    assert len(ids) == 50_000
    assert dataset.schema.classes[14] == "people"
    assert people == {"baby", "boy", "girl", "man", "woman"}
    tests = Counter(cohort for batch in dataset.evaluation() for cohort in batch.cohort)
    assert tests == dict.fromkeys("ABCD", 2500)
