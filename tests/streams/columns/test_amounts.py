import csv

import numpy as np
import pytest

from privdrift.streams import Batch, DataSettings
from privdrift.streams.columns.convert import convert
from privdrift.streams.columns.infer import infer_layout
from privdrift.streams.columns.layout import Layout
from privdrift.streams.datasets.own.file_scan import read_pieces

VALUES = np.arange(-100, 200) * 12.25


def european(text):
    return text.translate(str.maketrans(",.", "\u202f,"))


def read(folder, cells, other="1", **settings):
    with (folder / "t.csv").open("w", newline="", encoding="utf-8") as file:
        rows = ((cell, other, n % 2) for n, cell in enumerate(cells))
        csv.writer(file).writerows([("price", "size", "y"), *rows])
    settings = DataSettings(name="file", path=folder / "t.csv", label="y", **settings)
    layout = Layout.parse(infer_layout(read_pieces(settings, print), settings).state())
    done = [convert(piece, layout) for piece in read_pieces(settings, print)]
    return layout, Batch.concat([each.batch for each in done]).x[:, 0], done[0].rejected


@pytest.mark.parametrize(
    "write",
    [
        lambda v: f"${v:,.2f}",
        lambda v: f"{'-' * (v < 0)}£{abs(v):,.2f}",
        lambda v: f"(${-v:,.2f})" if v < 0 else f"${v:,.2f}",
        lambda v: f" $ ({-v:,.2f})" if v < 0 else f" $ {v:,.2f} " if v else " $ -  ",
        lambda v: european(f"{v:,.2f}\u00a0€"),
        lambda v: f"CHF {v:,.2f}".replace(",", "'"),
        lambda v: f"{v:.0%}",
        lambda v: european(f"{100 * v:.1f} %"),
        lambda v: f"{v} kg",
        lambda v: f"({-v:,.2f})" if v < 0 else f"{v:,.2f}",
        lambda v: european(f"{abs(v):,.2f}{'-' * (v < 0)}"),
    ],
)
def test_amounts_give_the_numbers_of_the_clean_file(tmp_path, write):
    _, x, rejected = read(tmp_path, [*map(write, VALUES.tolist()), "", "NA"])
    np.testing.assert_array_equal(x, [*VALUES, np.nan, np.nan])
    assert not rejected


@pytest.mark.parametrize("odd", ["€5.00", "$5,00", "($5.00", "-$-5.00", "$5.00 kg", "free"])
def test_a_cell_in_another_notation_costs_its_record(tmp_path, odd):
    layout, x, [bad] = read(tmp_path, [odd, *(f"${v:,.2f}" for v in VALUES)])
    assert (x.tolist(), bad.reason) == (VALUES.tolist(), "'price' is not a number in '$'")
    assert "'price' is a number in '$'." in layout.sentences()


def test_a_mark_that_the_amounts_leave_open_is_never_guessed(tmp_path):
    cells = [f"1,{n:03} €" for n in range(50)]
    assert "--decimal" in read(tmp_path, cells)[0].left_out["price"]
    assert read(tmp_path, cells, decimal="point")[1][7] == 1007
    assert read(tmp_path, cells, other="0.5")[1][7] == 1007
    assert read(tmp_path, cells, other="0,5")[1][7] == np.float32(1.007)


@pytest.mark.parametrize(
    ("cells", "settings", "kind"),
    [
        (["5%", "10%"], {}, "number"),
        (["5%", "10%"], {"categorical": ("price",)}, "category"),
        (["5%"] * 19 + ["waived"], {}, "category"),
        (["1B", "2B"], {}, "category"),
        (["1 kg", "2 kg"], {"numeric": ("price",)}, "number"),
    ],
)
def test_few_values_may_be_codes_or_levels(tmp_path, cells, settings, kind):
    assert read(tmp_path, cells * 20, **settings)[0].features[0].kind == kind
