"""Each library's model gets the log loss that its own predictions have on the holdouts."""

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from privdrift.monitor import Monitor, audit_recipe
from privdrift.streams import InputError
from support.texts import MOODS, messages, tiny_transformer

RANDOM = np.random.default_rng(0)
TABLE = pd.DataFrame(RANDOM.normal(size=(800, 3)), columns=["a", "b c", "unused"])
TABLE["site"] = pd.Categorical(RANDOM.choice(["Ely", "Ayr"], 800), ["Ely", "Ayr"])
SIGNAL = TABLE.a - 2 * TABLE["b c"] + 2 * (TABLE.site == "Ayr")
USED = ["site", "b c", "a"]
MESSAGES = messages(500)


def assert_read_rightly(folder, records, model, y, chances, label="y", **options):
    with Monitor(folder, label=label, seed=1, monitor={"perturbations": 1}, **options) as monitor:
        holdout = ~monitor.may_train(records)
        monitor.observe(records)
        found = monitor.audit(model).one("log_loss", cohort="all").value
    assert found == pytest.approx(log_loss(np.asarray(y)[holdout], chances[holdout]), rel=1e-3)


def classes(count):
    return pd.qcut(SIGNAL, count, labels=False)


@pytest.mark.parametrize(("objective", "count"), [("binary:logistic", 2), ("multi:softmax", 3)])
def test_an_xgboost_booster(tmp_path, objective, count):
    import xgboost

    y = classes(count)
    matrix = xgboost.DMatrix(TABLE[USED], y, enable_categorical=True)
    more = {"num_class": count} if count > 2 else {}
    booster = xgboost.train({"objective": objective, "nthread": 1} | more, matrix, 5)
    booster.set_param({"objective": objective.replace("softmax", "softprob")})
    chances = booster.predict(matrix)
    booster.set_param({"objective": objective})
    assert_read_rightly(tmp_path, TABLE.assign(y=y), booster, y, chances)


@pytest.mark.parametrize(("objective", "count"), [("binary", 2), ("multiclass", 3)])
@pytest.mark.parametrize("named", [True, False])
def test_a_lightgbm_booster(tmp_path, objective, count, named):
    import lightgbm

    x, y = TABLE[USED] if named else TABLE[USED[1:]].to_numpy(), classes(count)
    options = {"objective": objective, "verbose": -1, "num_threads": 1}
    more = {"num_class": count} if count > 2 else {"sigmoid": 2}
    booster = lightgbm.train(options | more, lightgbm.Dataset(x, y), 5)
    records = TABLE.assign(y=y) if named else (x, y)
    assert_read_rightly(tmp_path, records, booster, y, booster.predict(x))


def test_a_booster_for_regression_is_refused(tmp_path):
    import lightgbm
    import xgboost

    x, y = TABLE[["a"]], classes(2)
    boosters = (
        xgboost.train({"nthread": 1}, xgboost.DMatrix(x, y), 1),
        lightgbm.train({"verbose": -1, "num_threads": 1}, lightgbm.Dataset(x, y), 1),
    )
    with Monitor(tmp_path) as monitor:
        monitor.observe((x, y))
        for booster in boosters:
            with pytest.raises(InputError, match=r"objective 'reg\S+', not a classifier's"):
                monitor.audit(booster)


@pytest.mark.parametrize("searched", [False, True])
def test_a_vectoriser_gets_its_one_column_of_text(tmp_path, searched):
    model = make_pipeline(TfidfVectorizer(), LogisticRegression())
    model = GridSearchCV(model, {}, cv=2) if searched else model
    model.fit(MESSAGES.message, MESSAGES.y)
    chances = model.predict_proba(MESSAGES.message)
    assert_read_rightly(tmp_path / "one", MESSAGES, model, MESSAGES.y, chances)
    with pytest.raises(InputError, match="takes one column of text, but there are 2"):
        assert_read_rightly(tmp_path / "two", MESSAGES.assign(a=1), model, MESSAGES.y, chances)


@pytest.mark.slow
def test_a_recipe_on_text_is_fitted_on_its_column():
    recipe = make_pipeline(TfidfVectorizer(), LogisticRegression())
    findings = audit_recipe(MESSAGES, recipe, label="y", seed=1)
    assert findings.one("accuracy", cohort="all", split="holdout").value > 0.9


@pytest.fixture(scope="module")
def transformer():
    model, tokenizer = tiny_transformer()
    batch = tokenizer(list(MESSAGES.message), padding=True, return_tensors="pt")
    with torch.no_grad():
        chances = model.eval()(**batch).logits.softmax(1).numpy()
    return model.train(), tokenizer, batch, chances


@pytest.mark.slow
@pytest.mark.parametrize("wrap", [lambda model: model, torch.nn.DataParallel])
def test_a_transformer_gets_a_tokenised_batch_by_name(tmp_path, transformer, wrap):
    model, _, batch, chances = transformer
    records = {**batch, "labels": MESSAGES.y.to_numpy()}
    assert_read_rightly(tmp_path, records, wrap(model), MESSAGES.y, chances, "labels")


@pytest.mark.filterwarnings("ignore:.*torch.jit")
@pytest.mark.parametrize("traced", [False, True])
def test_a_module_that_takes_a_dictionary_still_gets_one(tmp_path, traced):
    class Module(torch.nn.Module):
        def forward(self, batch):
            return torch.stack([batch["a"], batch["b"]], 1)

    records = {"a": TABLE.a.to_numpy(), "b": TABLE.unused.to_numpy(), "y": classes(2).to_numpy()}
    chances = torch.tensor(np.c_[records["a"], records["b"]]).softmax(1).numpy()
    example = dict.fromkeys("ab", torch.ones(2))
    model = torch.jit.trace(Module(), (example,)) if traced else torch.nn.DataParallel(Module())
    assert_read_rightly(tmp_path, records, model, records["y"], chances)


@pytest.mark.slow
@pytest.mark.parametrize("names", [[0, 1], MOODS])
def test_a_pipeline_gets_texts_and_its_classes_go_by_number_or_name(tmp_path, transformer, names):
    from transformers import pipeline

    model, tokenizer, _, chances = transformer
    classifier = pipeline("text-classification", model=model, tokenizer=tokenizer, device="cpu")
    records = MESSAGES.assign(y=np.array(names)[MESSAGES.y])
    assert_read_rightly(tmp_path, records, classifier, MESSAGES.y, chances)
