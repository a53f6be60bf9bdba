import io
import sys

import numpy as np
import pandas as pd
import pytest
from numpy import nan
from numpy.testing import assert_array_equal

from latentia.exceptions import CSVLoadError, InputError
from latentia.io import LineReader, _text, read_table

SAME_TABLE = {
    "plain": "a,b\n1.5,20\n-2.25,1300\n4,7\n",
    "bom and crlf": "\ufeffa,b\r\n1.5,20\r\n-2.25,1300\r\n4,7",
    "cr": "a,b\r1.5,20\r-2.25,1300\r4,7\r",
    "semicolons": "a;b;;\n1,5;20;;\n−2,25;1300;;\n4;7;;\n;;;\n;;;\n",
    "tabs": "a\tb\n1,5\t20\n-2,25\t1300\n4\t7\n",
    "pipes": "a | b\n1.5 | 20\n-2.25 | 1300\n4 | 7\n",
    "spaces": "   a     b\n 1.5    20\n-2.25 1300 \n\n   4     7\n",
    "spaces and decimal commas": "a b\n1,5 20\n-2,25 1300\n4 7\n",
    "numpy header": "# a b\n1.5 20\n-2.25 1300\n4 7\n",
    "quotes": '"a","b"\n"1.5","20"\n"-2.25","1300"\n"4","7"\n"",""\n',
    "quoted decimal commas": 'a,b\n"1,5",20\n"-2,25",1300\n4,7\n',
    "padding": " a , b \n 1.5 , 20\n-2.25, 1300 \n4 ,7\n",
    "titles": "\nPump test, spring\n\na,b\n1.5,20\n-2.25,1300\n4,7\n",
    "padded title": "Pump test,\n,\na,b\n1.5,20\n-2.25,1300\n4,7\n",
    "separator line": "sep=;\na;b\n1.5;20\n-2.25;1300\n4;7\n",
    "blank lines": "a,b\n\n1.5,20\n  \n-2.25,1300\n4,7\n\n\n",
    "separator after rows": "a,b\n1.5,20,\n-2.25,1300,\n4,7,\n",
    "separator after header": "a,b,\n1.5,20\n-2.25,1300\n4,7\n",
    "empty column": "a,,b\n1.5,,20\n-2.25,,1300\n4,,7\n",
    "thousands commas": 'a,b\n1.5,20\n-2.25,"1,300.0"\n4,7\n',
    "thousands points": "a;b\n1,5;20\n-2,25;1.300,0\n4;7\n",
    "thousands spaces": "a;b\n1,5;20\n-2,25;1\u00a0300\n4;7\n",
}


@pytest.mark.parametrize("text", SAME_TABLE.values(), ids=SAME_TABLE)
def test_saved_forms_give_the_same_table(saved, text):
    expected = {"a": [1.5, -2.25, 4], "b": [20, 1300, 7]}
    assert read_table(saved(text)).to_dict("list") == expected
    assert read_table(saved(text), ["A", " b"]).to_dict("list") == expected


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("Y\n2,6\n2,0\n2,2\n1,6\n", {}, [2.6, 2.0, 2.2, 1.6]),
        ("Y\n1,5\n2,5\n3,5\n", {}, [1.5, 2.5, 3.5]),
        ("Y\n2\n3\n2,5\n4\n", {}, [2, 3, 2.5, 4]),
        ("Y\n\n1\n \n\n2\n\n\n", {}, [nan, 1, nan, nan, 2]),
        ('Y\n1\nNA\n""\n', {}, [1, nan, nan]),
        ("Y\n1\n nULl \n#n/A\nN/a \n", {}, [1, nan, nan, nan]),
        ("Y\n-200,0\n1,5\n-200\n", {"missing": -200}, [nan, 1.5, nan]),
        ("Y\nLost\n1\n-9.0\ninf\n", {"missing": ["LOST", "-9", "inf"]}, [nan, 1, nan, nan]),
        ("Y\n1,234\n5\n", {"decimal": "."}, [1234, 5]),
        ("Y\n1,234\n5\n", {"decimal": ","}, [1.234, 5]),
        ("Y\n1.234\n5\n", {}, [1.234, 5]),
        ("Y\n1.234\n5\n", {"decimal": ","}, [1234, 5]),
        ("Y\n" + "1\n" * 500 + "2,5\n", {}, [1] * 500 + [2.5]),
        ("Y\n" + "NA\n" * 500 + "2\n", {}, [nan] * 500 + [2]),
        ("Y\n100000000000000000000000\n1\n", {}, [1e23, 1]),
        ("Pump test\nY\n1\n2\n", {}, [1, 2]),
        ("t,Y\n1,5\n,\n3,6\n", {}, [5, nan, 6]),
        ("t\tY\n1\t5\n\t\n3\t6\n", {}, [5, nan, 6]),
        ("t,Y\n1,5\n,\n3,6\n", {"time": "t"}, [5, 6]),
        ("t:Y\n1:5\n3:6\n", {"sep": ":"}, [5, 6]),
        ("t\tY\n1\t5\n", {"sep": "tab"}, [5]),
        ("u;Y\n0,5;1,234\n1;2,345\n", {}, [1.234, 2.345]),
        ("Y,tags\n1,a;b\n2,c;d\n", {}, [1, 2]),
        ('note,Y\n"a,\nb",1\nc,\n', {}, [1, nan]),
        ('"two\nlines",Y\n1,2\n', {}, [2]),
        ("y,Y\n1,2\n", {}, [2]),
        ("Serial,4471\nt,Y\n2031-05-01,2\n2031-05-02,3\n", {}, [2, 3]),
        ('"Y","z"\n"7",1.5,2\n"9",2.5,3\n', {}, [1.5, 2.5]),
        ("Y z\n1 1.5 2\n2 2.5 3\n", {}, [1.5, 2.5]),
    ],
)
def test_values(saved, text, options, expected):
    column = read_table(saved(text), "Y", **options)["Y"]
    assert column.dtype == np.float64
    assert_array_equal(column, expected)


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("1.5\n\n2\n", {}, {"column1": [1.5, nan, 2]}),
        ("2,6\n2,0\n", {"decimal": ","}, {"column1": [2.6, 2]}),
        ("2,6\n2,0\n", {"sep": ","}, {"column1": [2, 2], "column2": [6, 0]}),
        ("1.5,2\n3,4.5\n", {}, {"column1": [1.5, 3], "column2": [2, 4.5]}),
        ("# made by rig 4\n1 2\n3 4\n", {}, {"column1": [1, 3], "column2": [2, 4]}),
        (",0\n0,1.5\n1,2.5\n", {}, {"column1": [0, 1], "0": [1.5, 2.5]}),
        ("0,1\n0.5,1.5\n", {}, {"0": [0.5], "1": [1.5]}),
        ("a,a\n1,2\n", {}, {"a@1": [1], "a@2": [2]}),
        ('Pump test\n""\nY\n1\n2\n', {}, {"Y": [1, 2]}),
        ("sep=,\nY\n1\n2\n", {}, {"Y": [1, 2]}),
        ("air temp\n1\n2\n", {}, {"air temp": [1, 2]}),
        (
            "a,b,c\n1,TRUE,x \n2,FALSE,n/A\n",
            {},
            {"a": [1, 2], "b": ["TRUE", "FALSE"], "c": ["x", nan]},
        ),
    ],
)
def test_whole_table(saved, text, options, expected):
    expected = pd.DataFrame(expected).rename_axis("row")
    pd.testing.assert_frame_equal(read_table(saved(text), **options), expected, check_dtype=False)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "table.csv: the table is empty"),
        ("t,Y\n", "no data rows"),
        ("Y", "no data rows"),
        ("a,b\n1,2\n", "no column 'Y'; the columns are 'a', 'b'"),
        ("Y,Y\n1,2\n", "one of 'Y@1', 'Y@2'"),
        ("t,Y\n1,\n2,NA\n", "every value of column 'Y'"),
        ('Title\n\nt,Y\n"a\nb",1\n\n2,high\n3,4\n', "line 7, column 'Y': 'high' is not a number"),
        ("Y\n1\n\nhigh\n2\n", "line 4, column 'Y': 'high'"),
        ('t,Y\n1,2\n""\n2,high\n3,4\n', "line 4, column 'Y': 'high'"),
        ("Y\n0 1\n2.5\n1\n0\n", "line 2"),
        ("Y\nTrue\nFalse\n", "line 2, column 'Y': 'True'"),
        ("t,Y\ns,kg\n1,2\n2,3\n", "line 2.*unit"),
        ("Y\n1\n1e999\n", "line 3, column 'Y': '1e999' is infinite"),
        ("Y\n1\n-inf\n", "line 3.*infinite"),
        ("Y\n1.5\n2.5\n3,5\n", "line 4.*'3,5'"),
        ("Y\n5\n1,234\n", "line 3.*decimal option"),
        ("t;Y\n1;5\n2;1.234\n", "line 3.*decimal option"),
        ("t;Y\n0,5;5\n2;1.234\n", "line 3.*decimal option"),
        ("2,6\n2,0\n", "line 1.*decimal option.*sep option"),
        ("t,Y\n1,2,5\n2,3,5\n", "line 2 has 3 field"),
        ("t,Y\n1,2\n3\n4\n", "line 3 has 1 field"),
        ('t,Y\n"a,b",2\n3\n4,5\n', "line 3 has 1 field"),
        ("t Y z\n1 2 3\n4 5\n6 7 8\n7 8 9\n", "line 3 has 2 field"),
        ("t,Y\n" + "1,2\n" * 500 + "1,2,3\n", "line 502 has 3 field"),
        ('t,Y\n1,2\n3,"4\n5,6\n', "line 3 opens a quote"),
        ("t,Y\na,2\nb,3\nTotal,5\n", "line 4.*summary row"),
        ("Y\n1\né\n".encode("cp1252"), "line 3.*encoding option"),
        ("Y\n1\n".encode("utf-16-le"), "NUL.*encoding option"),
    ],
)
def test_faults_name_their_cause(saved, text, message):
    with pytest.raises(CSVLoadError, match=message):
        read_table(saved(text), "Y")


@pytest.mark.parametrize(
    "options",
    [
        {"sep": "ab"},
        {"decimal": ";"},
        {"encoding": "runes"},
        {"dayfirst": "yes"},
        {"columns": 0},
        {"columns": "a", "by": "A"},
    ],
)
def test_bad_options(saved, options):
    with pytest.raises(InputError):
        read_table(saved("a,b\n1,2\n"), **options)


def test_labels_are_kept_as_written(saved):
    frame = read_table(saved("unit,y\n007,1\nNA ,2\n7,3\n"), "y", by="Unit")
    assert frame.to_dict("list") == {"y": [1, 2, 3], "unit": ["007", "NA", "7"]}
    with pytest.raises(CSVLoadError, match="line 4, column 'unit'"):
        read_table(saved("unit,y\na,1\n,\n ,2\n"), "y", by="unit")


def test_encoding(saved):
    assert list(read_table(saved("°C\n1\n".encode("utf-16")), encoding="utf-16")) == ["°C"]


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"y\n1\nx\n2\n")))
    with pytest.raises(CSVLoadError, match="standard input: line 3"):
        read_table("-", "y")


def test_absent_and_oversized_files(saved, tmp_path, monkeypatch):
    with pytest.raises(CSVLoadError, match=r"absent\.csv: No such file"):
        read_table(tmp_path / "absent.csv")
    monkeypatch.setattr(_text, "MAX_BYTES", 5)
    with pytest.raises(CSVLoadError, match="size limit"):
        read_table(saved("y\n1\n2\n"))


def test_a_padded_title_above_a_table_that_begins_with_words(saved):
    table = read_table(saved("Report,,\n,,\nquarter,a,b\n1959Q1,,\n1959Q2,1,2\n1959Q3,3,4\n"), "b")
    assert table.b.fillna(0).tolist() == [0, 2, 4]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('n,y\na,1\n",2\n",3\nb,4\n', "line 3 opens a quote that takes in the next 1 row"),
        ('y,n\n1,a\n2,"b\n3,c\n4,d"\n5,e\n', "line 3 opens a quote that takes in the next 2 row"),
        ("t,y\n1,2.5\n2,3.5\n3,1\nMean,2.3\nStd. dev.,1.1\n", "line 6.*summary row"),
        ("t,y\n1,2\n#3,4\n5,6\n", "line 3.*starts a comment"),
        ("t,y\n# 2024-01-01,2\n2024-01-02,4\n2024-01-03,6\n", "line 2.*starts a comment"),
        ("rat,y\nA,2\n#B,4\n#B,5\nC,6\n", "line 3.*starts a comment"),
        (b"\x1f\x8b\x08\x00", "compressed with gzip"),
        (b"\x93NUMPY\x01\x00", "fit-large"),
    ],
)
def test_what_is_not_data_is_refused(saved, content, message):
    with pytest.raises(CSVLoadError, match=message):
        read_table(saved(content), "y")


@pytest.mark.parametrize("first", [("#1", "#1", "#2"), ("7", "#DIV/0!", "#N/A")])
def test_a_hash_may_start_data(saved, first):
    table = saved("# rig 4\nn,y\n{},1\n{},2\n{},3\n".format(*first))
    assert read_table(table, "y")["y"].tolist() == [1, 2, 3]


def test_a_group_has_one_spelling(saved):
    with pytest.raises(CSVLoadError, match=r"line 4.*'rat1' is also spelled 'Rat1'"):
        read_table(saved("id,y\nRat1,1\n,\nrat1,2\nRat2,3\n"), "y", by="id")


def test_a_stream_skips_comments_and_no_other_lines():
    def values(*lines, **options):
        return [row.values for row in map(LineReader(["y"], **options).read, lines) if row]

    assert values("t,y", "1,2", "#2,4", "# pump off", "3,6", time=["t"]) == [[2], [6]]
    assert values("y,z", "1,2", "#N/A,4", "#DIV/0!,4") == [[1], [None], [None]]
    assert values("id,y", "#1,2", "#2,4", by="id") == [[2], [4]]


def test_long_notes_and_names_are_data(saved):
    table = saved('n,y\n"dry, then\nwet",1\nAnn,2\nMax,3\n')
    assert read_table(table, "y")["y"].tolist() == [1, 2, 3]
