import gzip
import io
import json

import numpy as np
import openpyxl
import pandas as pd
import pytest

from hardmode.runtime.errors import HardmodeError
from hardmode.runtime.tables import read_table

CLEAN = "region,gold,ratio\nNA,1500,0.5\nEU,,2.25\nKR,12,-3\n"
EXPECTED = pd.DataFrame({"region": ["NA", "EU", "KR"], "gold": [1500, np.nan, 12], "ratio": [0.5, 2.25, -3]})


def read(tmp_path, content, name="table.csv"):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_table(tmp_path / name)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", ";").replace(".", ",").replace("1500", "1.500"),
        CLEAN.replace("1500", '"1,500"'),
        CLEAN.replace(",,", ",?,"),
        "Season 3\n\n" + CLEAN + "\n,,\n",
        "Season 3,,\n,,\n" + CLEAN,
        CLEAN.replace("\n", ",\n"),
        EXPECTED.to_csv(),
        CLEAN + "Total,1512,-0.25\n",
        CLEAN + "Sum,1512,-0.25\nAverage,756,-0.08\n",
        CLEAN + "Total,,\n",
        (CLEAN + "Total,1.512,-0.25\n").replace(",", ";").replace(".", ",").replace("1,512", "1.512"),
        CLEAN.replace("-3", "(3)").replace("1500", "1\u00a0500"),
        CLEAN.replace("-3", "−3"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace("ratio\n", "ratio\n,-,-\n"),
    ],
)
def test_files_as_people_save_them(content, tmp_path):
    pd.testing.assert_frame_equal(read(tmp_path, content), EXPECTED, check_dtype=False)


def test_gzip_and_parquet(tmp_path):
    pd.testing.assert_frame_equal(read(tmp_path, gzip.compress(CLEAN.encode()), "t[1].csv.gz"), EXPECTED)
    pd.testing.assert_frame_equal(read(tmp_path, EXPECTED.to_parquet(), "t.parquet"), EXPECTED)


@pytest.mark.parametrize("content", ["5,1.5\n7,2\n", "Axe,1\nLina,0\nAxe,0\n", "0,1\n5,1.5\n7,2\n"])
def test_a_file_without_names_keeps_its_first_row(content, tmp_path):
    table = read(tmp_path, content)
    assert list(table.columns) == ["0", "1"]
    assert table.iloc[0, 0] in (5, "Axe")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("a,b\n", "no rows"),
        ("a,b,c\n1,2,x\n5,6,z\n3,4,y,9\n", "3,4,y,9"),
        ("a,b,c\n1,2,x\n5,6\n3,4,y\n", "5,6"),
        ("a,a\n1,2\n", "two columns are named 'a'"),
        ("a;b\n1,500;1\n2,250;2\n", "decimals or thousands"),
        ("region;gold;xp\nBretagne;4.000;5.363\n", "row 1 of column 'gold'.*4.000 may mark decimals or thousands"),
        ("region\tgold\nEU\t12\nNA\t4.000\n", "row 2 of column 'gold'"),
        ("patch;ratio;gold\n7.32;0,5;4.000\n", "column 'gold'"),
        (bytes(range(256)) * 4, "not text"),
        ('{"a": 1}\n{"a": 2\n{"a": 3}\n', "line 3 is not JSON"),
        ('[{"a": 1}, 2]', "no table"),
    ],
)
def test_what_cannot_be_read_surely_is_refused(content, message, tmp_path):
    with pytest.raises(HardmodeError, match=message):
        read(tmp_path, content)


@pytest.mark.parametrize("first", ["1,NaN,0", "0,0,#DIV/0!", "−1,(2),3"])
def test_an_odd_cell_does_not_make_the_first_row_a_header(first, tmp_path):
    assert read(tmp_path, f"{first}\n4,5,6\n7,8,9\n").shape == (3, 3)


def test_long_ids_stay_apart(tmp_path):
    assert read(tmp_path, "player,gold\n76561197960265729,1\n76561197960265730,2\n")["player"].nunique() == 2


def test_parquet_keeps_a_named_index(tmp_path):
    pd.testing.assert_frame_equal(read(tmp_path, EXPECTED.set_index("region").to_parquet(), "t.parquet"), EXPECTED)


@pytest.mark.parametrize("content", ["region,gold\nEU,5.363\n", "region;gold;ratio\nEU;5.363;0.5\n"])
def test_three_decimals_are_read_where_the_file_shows_it(content, tmp_path):
    assert read(tmp_path, content)["gold"][0] == 5.363


@pytest.mark.parametrize("values", [[1e-9, 2.5e-9, -3e-10], [1.000000001, 2, 3], [1e300, 1, 2]])
def test_numbers_near_whole_ones_stay_as_they_are(values, tmp_path):
    assert read(tmp_path, pd.DataFrame({"a": values, "b": 1}).to_csv(index=False))["a"].tolist() == values


@pytest.mark.parametrize("name", ["Sum", "Total", "Average"])
def test_a_player_with_the_name_of_a_summary_stays(name, tmp_path):
    table = read(tmp_path, f"player,gold,kills,won\nAda,1500,3,1\nBo,1200,9,0\n{name},700,4,1\n")
    assert table.iloc[-1].tolist() == [name, 700, 4, 1]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-8-sig", "utf-16", "utf-16-le"])
@pytest.mark.parametrize(
    "name", ["é", "José", "Île-de-France", "Nature’s Prophet", "København", "Größe €", "São Paulo"]
)
def test_accents(name, encoding, tmp_path):
    table = read(tmp_path, f"gold;name\r\n1;Axe\r\n2;{name}".encode(encoding))
    assert table.to_dict("list") == {"gold": [1, 2], "name": ["Axe", name]}


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
@pytest.mark.parametrize("rows", [2**19 - 2, 600_000])  # the first puts the accent across two blocks
def test_a_first_accent_far_down(rows, encoding, tmp_path):
    assert read(tmp_path, ("n,ab\n" + "1,x\n" * rows + "2,é\n").encode(encoding))["ab"].iloc[-1] == "é"


def workbook(*sheets):
    book, saved = openpyxl.Workbook(write_only=True), io.BytesIO()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(saved)
    return saved.getvalue()


ROWS = [["region", "gold", "ratio"], ["NA", 1500, 0.5], ["EU", None, 2.25], ["KR", 12, -3]]
RECORDS = [dict(zip(ROWS[0], row, strict=True)) for row in ROWS[1:]]
LINES = "".join(json.dumps(record) + "\r\n\r\n" for record in RECORDS)
FILES = {
    "plain.xlsx": workbook(ROWS),
    "titled.xlsx": workbook([["Season 3"], [], *ROWS, [], ["Total", 1512, -0.25]]),
    "after a note.xlsx": workbook([["Exported on Monday"]], ROWS, [["other", "table"], [1, 2]]),
    "typed by hand.xlsx": workbook([ROWS[0], [" NA", "1500", "0,5"], ["EU", "#N/A", "2,25"], ROWS[3]]),
    "records.json": json.dumps(RECORDS),
    "records.txt": json.dumps(RECORDS, indent=2),
    "packed.json.gz": gzip.compress(json.dumps(RECORDS).encode()),
    "utf-16.json": json.dumps(RECORDS).encode("utf-16"),
    "nan.json": json.dumps(EXPECTED.to_dict("records")),
    "sparse.json": json.dumps([{key: cell for key, cell in one.items() if cell} for one in RECORDS]),
    "wrapped.json": json.dumps({"fields": [{"name": "gold"}], "rows": RECORDS, "rowCount": 3}),
    "lists.json": json.dumps(EXPECTED.to_dict("list")),
    "rows.json": json.dumps(ROWS),
    "lines.jsonl": LINES,
    "lines.json": "\ufeff" + LINES,
} | {f"{orient}.json": EXPECTED.to_json(orient=orient) for orient in ("columns", "index", "split")}


@pytest.mark.parametrize("name", FILES)
def test_workbooks_and_json(name, tmp_path):
    pd.testing.assert_frame_equal(read(tmp_path, FILES[name], name), EXPECTED, check_dtype=False)


def test_a_workbooks_numbers_need_no_decimal_mark(tmp_path):
    table = read(tmp_path, workbook([["gold", "typed"], [5.363, "0,5"], ["N/A", "1,5"]]), "t.xlsx")
    assert table.iloc[0].tolist() == [5.363, 0.5]


def test_json_keeps_nested_fields_and_long_ids(tmp_path):
    records = [{"id": 76561197960265729, "stats": {"gold": 1e-9}, "items": [1, 2]}, {"id": None, "stats": {"gold": 2}}]
    table = read(tmp_path, json.dumps(records), "t.json")
    assert table.astype(object).iloc[0].to_dict() == {"id": 76561197960265729, "stats.gold": 1e-9, "items": "[1, 2]"}


def test_a_long_json_array_on_one_line(tmp_path):
    records = [{"player": f"p{row}", "gold": row / 7} for row in range(5000)]
    assert read(tmp_path, json.dumps(records), "t.json").to_dict("records") == records


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("text.xlsx", CLEAN, "Cannot read the workbook"),
        ("far.xlsx", workbook([["a"], *[[]] * 20_000, [None] * 16_000 + [1]]), "limit"),
        ("sparse.json", json.dumps([{f"key {row}": 1} for row in range(20_000)]), "number of cells"),
        ("deep.json", "[" * 1_000_000, "not a regular table"),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else "",
)
def test_broken_and_outsize_files_are_refused(name, content, message, tmp_path):
    with pytest.raises(HardmodeError, match=message):
        read(tmp_path, content, name)
