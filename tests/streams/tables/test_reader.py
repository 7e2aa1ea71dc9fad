import csv
import gzip
import io
import json
import os
import pickle
import tracemalloc
import zipfile
from itertools import product

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from privdrift.streams.errors import InputError
from privdrift.streams.tables import decoding, npz, parquet
from privdrift.streams.tables.limits import MAX_CELL_SIZE, MAX_COLUMNS, MAX_ROW_SIZE
from privdrift.streams.tables.reader import read_table

CLEAN = "name,value\nZoë,0.5\nb,-1234.25\nc,3\n"
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
NAMES, VALUES = ["Zoë", "b", "c"], [0.5, -1234.25, 3.0]
UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
JSON_LINES = "".join(
    json.dumps({"name": name, "value": value}) + "\n"
    for name, value in zip(NAMES, VALUES, strict=True)
)


def as_parquet(**columns):
    buffer = io.BytesIO()
    pq.write_table(pa.table(columns), buffer)
    return buffer.getvalue()


def as_npz(save=np.savez, **arrays):
    buffer = io.BytesIO()
    save(buffer, **arrays)
    return buffer.getvalue()


def as_zip(name, content):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(name, content)
    return buffer.getvalue()


def npy_header(shape, column_major=False):
    buffer = io.BytesIO()
    header = {"descr": "<f8", "fortran_order": column_major, "shape": shape}
    np.lib.format.write_array_header_1_0(buffer, header)
    return buffer.getvalue()


@pytest.fixture
def pieces(tmp_path):
    def pieces(content, **options):
        path = tmp_path / "table"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return list(read_table(path, **{"expect": ["name", "value"], **options}))

    return pieces


@pytest.fixture
def read(pieces):
    def read(content, **options):
        found = pieces(content, **options)
        values = [value for p in found for value in p.numbers(p.find("value"))]
        return [name for p in found for name in p.text(p.find("name"))], values

    return read


@pytest.fixture
def small_pieces(monkeypatch):
    for module in (decoding, npz, parquet):
        monkeypatch.setattr(module, "PIECE_SIZE", 64)


SAVED = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": SEMICOLONS,
    "thousands points": SEMICOLONS.replace("1234", "1.234"),
    "thousands spaces": SEMICOLONS.replace("1234", "1\u00a0234"),
    "thousands commas": CLEAN.replace("-1234.25", '"-1,234.25"'),
    "quoted decimal commas": 'name,value\nZoë,"0,5"\nb,"-1234,25"\nc,3\n',
    "typographic digits": CLEAN.replace("-", "\u2212").replace(",3", ",３"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 unmarked": CLEAN.encode("utf-16-be"),
    "utf-16 unmarked, low byte first": CLEAN.encode("utf-16-le"),
    "utf-16, high byte first": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "utf-32 unmarked": CLEAN.encode("utf-32-le"),
    "utf-32": CLEAN.encode("utf-32"),
    "windows-1252": CLEAN.encode("cp1252"),
    "decomposed accents": CLEAN.replace("ë", "e\u0308"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "titles": "Scores, spring\n,\n# value, in nats\n" + CLEAN,
    "title that is a column's name": "Value\n\n" + SEMICOLONS,
    "separator hint": "sep=;\n" + SEMICOLONS,
    "separator beyond ascii": "sep=§\n" + CLEAN.replace(",", "§").replace("0.5", ' "0.5"'),
    "header as comment": "# " + CLEAN,
    "blank rows": "\n" + CLEAN.replace("b,", "\n  \n,\n# checked\nb,") + ",\n\n",
    "case and spaces": CLEAN.replace("name,value", "NAME,Value ").replace(",", " , "),
    "space before quotes": CLEAN.replace("0.5", ' "0.5"'),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators below the header": "name,value\n" + CLEAN[11:].replace("\n", ",\n"),
    "index column": ",name,value\n0,Zoë,0.5\n1,b,-1234.25\n2,c,3\n",
    "gzip": gzip.compress(SEMICOLONS.encode("utf-16")),
    "json lines": JSON_LINES,
    "json lines of mixed types": "\n" + JSON_LINES.replace("0.5", '" 0.5"') + "\n",
    "json lines gzipped": gzip.compress(JSON_LINES.encode("utf-8-sig")),
    "parquet": as_parquet(name=NAMES, value=VALUES),
    "parquet categories": as_parquet(name=pa.array(NAMES).dictionary_encode(), value=VALUES),
    "npz": as_npz(name=NAMES, value=np.array(VALUES, ">f4"), version=1),
    "npz of bytes and a column vector": as_npz(
        np.savez_compressed, name=np.char.encode(NAMES, "utf-8"), value=np.c_[VALUES]
    ),
}


@pytest.mark.parametrize("form", SAVED)
def test_every_way_of_saving_a_table_gives_the_same_cells(read, form):
    assert read(SAVED[form]) == (NAMES, VALUES)


@pytest.mark.parametrize("form", ["clean", "decimal commas", "index column", "tabs"])
def test_the_header_is_found_below_a_title_without_expected_names(read, form):
    assert read("Spring report\n\n" + SAVED[form], expect=()) == (NAMES, VALUES)


REFUSED = {
    "empty": ("", "no records"),
    "header only": ("name,value\n\n", "no records"),
    "empty cell": ("Title\n\nname,value\na,1\n\nb,\n", "row 6, column 'value': the cell is empty"),
    "text": ("name,value\na,1\nb,n/a\n", "row 3, column 'value': 'n/a' is not a number"),
    "nan": ("name,value\na,NaN\n", "row 2, column 'value': 'NaN' is not a number"),
    "superscript": ("name,value\na,10²\n", "row 2.*not a number"),
    "below a cell of two lines": ('name,value\n"a\nb",1\nc,x\n', "row 3"),
    "bare decimal comma": ("name,value\na,1\nb,0,5\n", "row 3.*this row has 3"),
    "comma before an empty cell": ("name,value,note\na,1,\nb,0,5,\n", "row 3.*this row has 4"),
    "comma under a trailing separator": ("name,value,\na,0,5,\n", "row 2.*this row has 4"),
    "short row": ("name,value\na,1\nb", "row 3.*this row has 1"),
    "comma or thousands": ("name;value\na;7\nb;1,234\n", "row 3.*--decimal"),
    "point or thousands": ("name;value\na;7\nb;1.234\n", "row 3.*--decimal"),
    "mixed marks": ("name;value\na;0,5\nb;0.25\n", "row 3.*decimal point, unlike"),
    "open quote": ('name,value\n"a,1\nb,2\n', "row 2: a quote is never closed"),
    "stray quotes": ('name,value\n"a,1\nb,2\nc",3\n', "row 2: a quoted cell swallows"),
    "open quote in the last cell": ('name,value\na,1\nb,"2\n', "row 3: a quote is never closed"),
    "ditto marks": ('name,value\na,1\nb,"\nc,2\nd,"\n', "row 3: a quoted cell swallows"),
    "quote left open for long": (
        'name,value\n"a,1\n' + "b,2\n" * (MAX_ROW_SIZE // 2),
        "row 2: a quote is never closed",
    ),
    "huge quoted cell": (f'name,value\na,1\n"{"a" * 200_000}",1\n', "row 3.*limit of 131,072"),
    "huge cell in a short row": ("name,value\n" + "a" * 200_000, "row 2.*limit of 131,072"),
    "huge row of many lines": (
        ",".join(map("c{}".format, range(40))) + "\n" + ",".join([f'"{"a" * 120_000}\n"'] * 40),
        "row 2.*limit",
    ),
    "damage below a byte-order mark": (
        b"\xef\xbb\xbfname,value\na,1\n\xe9,2\n",
        "row 3: the text is not UTF-8",
    ),
    "same name twice": ("name,value,value\na,1,2\n", "row 1: two columns are named 'value'"),
    "like names": ("name,value,Value\na,1,2\n", "'value' and 'Value' could both be"),
    "undecodable": (b"name,value\n\x81,1\n", "row 2.*--encoding"),
    "cut-off utf-16": (CLEAN.encode("utf-16")[:-1], "cut off|not utf-16"),
    "cut-off gzip": (gzip.compress(CLEAN.encode())[:-9], "damaged or cut off"),
    "cut-off parquet": (SAVED["parquet"][:-20], "damaged or cut off"),
    "cut-off npz": (SAVED["npz"][:-20], "damaged or cut off"),
    "broken json": (JSON_LINES + '{"name": "d",}\n', "row 4: this is not JSON"),
    "json list": (JSON_LINES + "[1]\n", "row 4: this is not a JSON object"),
    "json array": ('[{"value": 1}]', "one JSON array"),
    "json key twice": ('{"value": 1, "value": 2}', "row 1: the key 'value' appears twice"),
    "json null": (JSON_LINES + '{"name": "d"}\n', "row 4, column 'value': the cell is empty"),
    "json true": (JSON_LINES + '{"value": true}\n', "row 4, column 'value': 'true' is not"),
    "parquet null": (as_parquet(name=["a", "b"], value=[1, None]), "row 2.*empty"),
    "uneven npz": (as_npz(name=["a"], value=[1, 2]), "'name' has 1 rows but 'value' has 2"),
    "pickle": (pickle.dumps([1]), "a pickle, which is never loaded"),
    "workbook": (as_zip("xl/workbook.xml", ""), "workbook"),
    "binary": (bytes(range(256)), "not text|--encoding"),
    "too many columns": (",".join(map("c{}".format, range(MAX_COLUMNS + 1))), "limit of 50,000"),
    "endless row": (gzip.compress(b"name,value\n" + b"1" * 3 * MAX_ROW_SIZE), "row 2.*limit"),
    "huge cell": ("name,value\n" + "a" * 200_000 + ",1\n", "row 2.*limit of 131,072"),
    "deep json": ('{"value": ' + "[" * 100_000, "row 1.*deeper than 32"),
    "npz that only claims rows": (as_zip("value.npy", npy_header((10**15,))), "cut off"),
    "npz with huge rows": (as_zip("value.npy", npy_header((1, 10**12))), "over the limit"),
    "huge column-major npz": (as_zip("value.npy", npy_header((10**12, 2), True)), "limited to"),
}


@pytest.mark.parametrize("form", REFUSED)
def test_a_fault_is_named_with_its_place(read, form):
    content, message = REFUSED[form]
    with pytest.raises(InputError, match=message):
        read(content)


def test_a_missing_file_or_a_folder_is_an_input_error(tmp_path):
    for path, cause in ((tmp_path / "absent.csv", "cannot read it"), (tmp_path, "holds no table")):
        with pytest.raises(InputError, match=cause):
            next(read_table(path))


def test_objects_in_an_npz_file_are_never_unpickled(read, tmp_path):
    class Marker:
        def __reduce__(self):
            return (tmp_path / "unpickled").touch, ()

    with pytest.raises(InputError, match=r"column 'name'.*pickles are never loaded"):
        read(as_npz(name=np.array([Marker()]), value=[1.0]))
    assert not (tmp_path / "unpickled").exists()


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("name;value\na;1,234\n", {"decimal": ","}, 1.234),
        ("name;value\na;1,234\n", {"decimal": "."}, 1234),
        ("name;value\na;1,234\nb;0,5\n", {}, 1.234),
        ("name;value;other\na;1.234;0,5\n", {}, 1234),
        ("name,value\na,1.234\n", {}, 1.234),
    ],
)
def test_an_open_decimal_mark_is_settled_by_the_caller_or_by_other_cells(
    read, content, options, expected
):
    assert read(content, **options)[1][0] == expected


def test_a_guessed_encoding_is_noted_and_a_named_one_is_used(pieces, read):
    assert "Windows-1252" in pieces(CLEAN.encode("cp1252"))[0].source.notes[0]
    assert read("name,value\nЖук,1\n".encode("cp1251"), encoding="cp1251")[0] == ["Жук"]
    with pytest.raises(InputError, match="'klingon' is not a text encoding"):
        read(CLEAN, encoding="klingon")


@pytest.mark.usefixtures("small_pieces")
def test_what_one_piece_settles_holds_for_the_next(read):
    assert read("name;value\n" + "a;0,5\n" * 50 + "b;1,234\n" * 50)[1][-1] == 1.234
    assert read(("name,value\n" + "a,1\n" * 50 + "é,1\n").encode("cp1252"))[0][-1] == "é"
    with pytest.raises(InputError, match="row 52: the text is not UTF-8"):
        read(("name,value\n" + "é,1\n" * 50).encode() + b"\xe9,1\n")


@pytest.mark.usefixtures("small_pieces")
@pytest.mark.parametrize("form", ["csv", "json", "parquet", "npz"])
def test_rows_keep_their_numbers_across_pieces(pieces, form):
    values = list(range(1, 201))
    content = {
        "csv": "name,value\n" + "".join(f"a,{v}\n" + "\n" * 70 * (v == 9) for v in values),
        "json": "".join(f'{{"value": {value}}}\n' for value in values),
        "parquet": as_parquet(value=values),
        "npz": as_npz(value=values),
    }[form]
    found = pieces(content)
    assert len(found) > 2
    assert [value for piece in found for value in piece.numbers("value")] == values
    rows = [v + 1 + 70 * (v > 9) for v in values] if form == "csv" else values
    assert [row for piece in found for row in piece.rows] == rows


@pytest.mark.parametrize("size", [8, 1 << 20])
@pytest.mark.parametrize("end", ["", ","])
def test_quoted_cells_and_odd_rows_keep_their_places(pieces, monkeypatch, size, end):
    monkeypatch.setattr(decoding, "PIECE_SIZE", size)
    records = {
        '"a\n\n# b\nc",1': "a\n\n# b\nc",
        '  "d, e", "2"': "d, e",
        '"f, ""g"", h",3': 'f, "g", h',
        '5" disk,4': '5" disk',
        '"i"j,5': "ij",
        'k\0,"\0\0\0\0\0\0\0\0\n6"': "k\0",
    }
    rows = "".join(f'{record}{end}\n\n# checked\n"x,\ny"\nz,0,5\n' for record in records)
    faults = []
    found = pieces("name,value\n" + rows, on_bad_row=faults.append)
    assert [name for piece in found for name in piece.text("name")] == list(records.values())
    assert [row for piece in found for row in piece.rows] == list(range(2, 32, 5))
    bad_rows = [row for row in range(5, 32) if row % 5 < 2]
    assert [str(fault).split(", row ")[1].split(":")[0] for fault in faults] == [
        str(row) for row in bad_rows
    ]


def test_the_limit_on_a_cell_counts_characters(read):
    assert read(f'name,value\n"{"é" * MAX_CELL_SIZE}",1\n')[0] == ["é" * MAX_CELL_SIZE]


@pytest.mark.parametrize("rows", [1, 300])
@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        *product(["£", "€½°±", "ÉÈÀ’s", "ÿþ", "charset=cp1252 é"], ["cp1252", *UNICODE]),
        *product(["😀🎉", "1\xa0Жук", "上海 αβ مرحبا"], UNICODE),
    ],
)
def test_text_unlike_prose_is_read_in_its_own_encoding(pieces, name, encoding, rows):
    [piece] = pieces(("name\tvalue\r\n" + f"{name}\t0.25\r\n" * rows).encode(encoding))
    assert piece.text("name").tolist() == [name] * rows
    assert len(piece.source.notes) == (encoding == "cp1252")


def test_a_tiny_file_is_not_taken_for_utf_16(pieces):
    assert pieces("a|b\r£5|ÿ\r".encode("cp1252"))[0].text("a").tolist() == ["£5"]


@pytest.mark.parametrize("encoding", UNICODE)
def test_a_character_may_lie_across_the_end_of_the_sample(read, encoding):
    for name in ("a" * 200 + "😀" * 100, "a" * 201 + "😀" * 100):
        assert read(f"name,value\n{name},1\n".encode(encoding))[0] == [name]


@pytest.mark.parametrize("form", ["byte-order mark", "utf-16", "windows-1252", "gzip"])
def test_text_is_read_from_a_pipe(form):
    reading, writing = os.pipe()
    os.write(writing, SAVED[form])
    os.close(writing)
    [piece] = read_table(f"/dev/fd/{reading}")
    os.close(reading)
    assert piece.text("name").tolist() == NAMES


CELL = st.text('ab ,;"\n', max_size=12).map(lambda text: f"a{text}b")


@given(st.lists(st.tuples(CELL, st.floats(allow_nan=False)), min_size=1, max_size=40))
def test_cells_written_by_the_csv_module_come_back_whatever_the_piece_size(tmp_path_factory, rows):
    path = tmp_path_factory.mktemp("csv") / "table.csv"
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([("name", "value", "a", "b", "c", "d"), *(r * 3 for r in rows)])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(decoding, "PIECE_SIZE", 64)
        found = list(read_table(path, expect=["name", "value"]))
    assert [r for p in found for r in zip(p.text("name"), p.numbers("value"), strict=True)] == rows


def test_memory_does_not_grow_with_the_file(tmp_path, monkeypatch):
    monkeypatch.setattr(decoding, "PIECE_SIZE", 1 << 14)

    def peak(rows):
        path = tmp_path / "table.csv"
        path.write_text("name,value\n" + "record,0.125\n" * rows)
        tracemalloc.start()
        arrow = max(pa.total_allocated_bytes() for _ in read_table(path))
        python = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return arrow + python

    assert peak(200_000) < 1.2 * peak(20_000) + 50_000


@pytest.mark.parametrize("form", ["npz", "column-major npz", "parquet", "json"])
def test_a_column_of_arrays_keeps_its_shape(pieces, form):
    images = np.arange(24, dtype=np.uint8).reshape(2, 3, 4)
    content = {
        "npz": as_npz(value=images),
        "column-major npz": as_npz(value=np.asfortranarray(images)),
        "parquet": as_parquet(value=images.tolist()),
        "json": "\n".join(json.dumps({"value": image}) for image in images.tolist()),
    }[form]
    np.testing.assert_array_equal(pieces(content)[0].arrays("value"), images)


def test_lists_of_different_lengths_are_refused(pieces):
    with pytest.raises(InputError, match=r"row 2.*differs in length"):
        pieces('{"value": [1, 2]}\n{"value": [1]}\n')[0].arrays("value")


def test_a_caller_may_take_bad_rows_and_cells_instead_of_stopping(pieces):
    faults = []
    [piece] = pieces("name,value\na,1\nb\nc,?\n", on_bad_row=faults.append)
    np.testing.assert_array_equal(piece.numbers("value", strict=False), [1, np.nan])
    assert piece.rows.tolist() == [2, 4]
    assert ["row 3" in str(fault) for fault in faults] == [True]


def test_ids_stay_text_with_all_their_digits(read):
    assert read("name,value\n007,1\n1e3,2\n")[0] == ["007", "1e3"]
    assert read(f'{{"name": {2**70 + 1}, "value": 1}}')[0] == [str(2**70 + 1)]


def test_a_long_text_that_parquet_stores_once_comes_in_small_pieces(tmp_path):
    texts = pa.DictionaryArray.from_arrays(pa.array([0] * 100), ["x" * (1 << 20)])
    pq.write_table(pa.table({"note": texts}), tmp_path / "t", store_schema=False)
    sizes = [len(piece) for piece in read_table(tmp_path / "t")]
    assert (sum(sizes), max(sizes)) == (100, 64)


def test_too_many_keys_are_refused_before_any_piece_is_made(tmp_path):
    (tmp_path / "t").write_text("".join(f'{{"{n:099}": 1}}\n' for n in range(MAX_COLUMNS + 1)))
    with pytest.raises(InputError, match="limit of 50,000"):
        next(read_table(tmp_path / "t"))
