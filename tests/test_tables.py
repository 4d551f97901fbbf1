import gzip

import numpy as np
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
        ("a,b\né,1\n".encode("latin-1"), "UTF-8"),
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
