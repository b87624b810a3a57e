"""Files as people save them."""

import numpy as np
import pandas as pd
import pytest

from sklearn_fsa.app import read_table
from sklearn_fsa.app._cells import MAX_COLUMNS, ReadError, Reading, Source
from sklearn_fsa.app._table import Sheet

CLEAN = 'price,area,district\n1200.5,46,Côte\n980,,"Port, east"\n2210.25,108,Côte\n'
EXPECTED = pd.DataFrame(
    {
        "price": [1200.5, 980, 2210.25],
        "area": [46, np.nan, 108],
        "district": pd.Categorical(["Côte", "Port, east", "Côte"]),
    },
    index=pd.RangeIndex(1, 4),
)
SEMICOLONS = CLEAN.replace(",", ";").replace("Port;", "Port,")


@pytest.fixture
def read(tmp_path):
    def read(text, saved_as="utf-8", **options):
        (tmp_path / "table [1].csv").write_bytes(text.encode(saved_as))
        return read_table(tmp_path / "table [1].csv", **options)

    return read


def column(cells):
    text = "a,b\n" + "".join(f'"{cell}",1\n' for cell in cells)
    return Sheet(Source("table.csv", text.encode()), Reading()).columns["a"]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        SEMICOLONS,
        SEMICOLONS.replace(";", "\t"),
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n", 2),
        CLEAN.replace("\n", "\n\n  \n,,\n"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("ô", "o\u0302", 1).replace("area", " area ").replace(",,", ",NA,"),
        "House prices\n\n" + CLEAN,
        "House prices,,\nExported,2024-01-31,\n,,\n" + CLEAN,
        "Prices, by district\n" + SEMICOLONS,
        EXPECTED.set_axis([7, 3, 5]).to_csv(),
    ],
)
def test_an_untidy_file_reads_as_the_clean_one(read, text):
    pd.testing.assert_frame_equal(read(text), EXPECTED)


def test_a_workbook_reads_as_the_clean_file(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "table.XLSX", engine="openpyxl") as writer:
        pd.DataFrame({"About": ["See the next sheet"]}).to_excel(writer, sheet_name="About")
        pd.DataFrame({"House prices": []}).to_excel(writer, sheet_name="Data", index=False)
        EXPECTED.to_excel(writer, sheet_name="Data", startrow=2, startcol=1, index=False)
    for numbers in "1234.5", "1.234,5":
        pd.testing.assert_frame_equal(read_table(path, sheet="Data", numbers=numbers), EXPECTED)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_another_encoding_is_named_and_can_be_chosen(read, encoding):
    with pytest.raises(ReadError, match="not UTF-8") as caught:
        read(CLEAN, encoding)
    assert caught.value.control == "encoding"
    pd.testing.assert_frame_equal(read(CLEAN, encoding, encoding=encoding), EXPECTED)


@pytest.mark.parametrize(
    ("cells", "style"),
    [
        (["1200,5", "980"], "1.234,5"),
        (["1.200,5", "980"], "1.234,5"),
        (["1,200.5", "980"], "1,234.5"),
    ],
)
def test_other_number_styles_are_named_and_can_be_chosen(read, cells, style):
    assert (column(cells).default_kind, column(cells).other_style) == ("left out", style)
    table = read(f'a,b\n"{cells[0]}",3\n{cells[1]},7\n', numbers=style)
    assert table["a"].tolist() == [1200.5, 980]


def test_a_decimal_point_is_never_taken_for_a_thousands_mark(read):
    assert "a" not in read("a,b\n46.1,3\n0.125,7\n", numbers="1.234,5")


def test_decimal_commas_are_not_taken_for_separators(read):
    text = "a;b\n1,5;2,5\n3,5;4,25\n7,1;8,2\n"
    with pytest.raises(ReadError, match="decimal commas") as caught:
        read(text)
    assert caught.value.control == "separator"
    assert read(text, separator=";", numbers="1.234,5")["b"].tolist() == [2.5, 4.25, 8.2]


def test_a_row_that_starts_with_a_hash_is_no_comment(read):
    assert len(read(CLEAN.replace("980", "#N/A"))) == 3


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "", "no rows"),
        ("a.csv", "a,b\n", "no rows"),
        ("a.csv", "a b\n1 2\n", "one column"),
        ("a.csv", 'a,b\n1,2\n"3,4\n5,6\n', "quotation mark"),
        ("a.csv", ("1," * MAX_COLUMNS + "1\n") * 2, "2,001 columns"),
        ("a.xlsx", CLEAN, "not a workbook"),
    ],
    ids=range(6),
)
def test_a_file_without_a_table_is_refused(name, text, message):
    with pytest.raises(ReadError, match=message):
        Sheet(Source(name, text.encode()), Reading())


@pytest.mark.parametrize(
    ("cells", "kind", "remark"),
    [
        (["", "NA"], "left out", "empty"),
        (["7", "7.0", ""], "left out", "same value"),
        (["x", "x"], "left out", "same value"),
        (range(1, 30), "left out", "numbers the rows"),
        (["2024-01-31", "2024-02-01"], "left out", "dates"),
        (["31.01.2024", "01.02.2024"], "left out", "dates"),
        ([f"Patient {i}" for i in range(30)], "left out", "30 different values"),
        ([*range(5, 30), "<0.5"], "left out", "“<0.5” in data row 26 is not a number"),
        (["0", "1", "2", "3+"], "category", "All are numbers but “3+”"),
        (["Port", "port", "Hill"], "category", "“Port” and “port” count as different"),
    ],
)
def test_a_column_says_why_it_is_not_used(cells, kind, remark):
    assert column(cells).default_kind == kind
    assert remark in column(cells).remark(kind)


def test_kinds_can_be_changed(read):
    text = "code,dose,a,a\n10,5,1,4\n9,<1,0,2\n10,7,1,3\n"
    table = read(text, kinds={"code": "category", "dose": "number", "a": "left out"})
    assert list(table) == ["code", "dose", "a (column 4)"]
    assert list(table["code"].cat.categories) == ["9", "10"]
    np.testing.assert_array_equal(table["dose"], [5, np.nan, 7])
