import pytest

from bayeskit import DataError
from bayeskit.cli.sheet import read_sheet


def read(text, names=("N", "y"), **options):
    return read_sheet(text, "data.csv", {name: name for name in names}, **options)


@pytest.mark.parametrize(
    "text",
    [
        "site,N,y\na,1500,2.5\nb,20,-3\n",
        "site\tN\ty\r\na\t1500\t2.5\r\nb\t20\t-3",
        "site;N;y\na;1500;2,5\nb;20;-3\n",
        "site;N;y\na;1.500;2,5\nb;20;−3\n",
        'site,N,y\na,"1,500",2.5\nb,2e1,-3.0\n',
        "Results, by site\n\nsite,n,Y\n\na,1500,2.5\n,,\nb,20,-3\n\n",
        'site, N , y,\n"a", 1 500, 2.5 ,\nb, 20, -3,\n',
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(text):
    sheet = read(text)
    assert {name: list(values) for name, values in sheet.numbers.items()} == {"N": [1500, 20], "y": [2.5, -3]}
    assert sheet.cells["site"] == ["a", "b"]


def test_one_column_may_have_decimal_commas():
    assert list(read("y\n1,5\n2\n").numbers["y"]) == [1.5, 2]


def test_a_row_of_labels_that_look_like_symbols_is_not_the_header():
    assert list(read("y,smokes,drinks\n3,N,Y\n4,Y,Y\n").numbers["y"]) == [3, 4]


def test_symbols_that_differ_only_in_case_keep_their_own_columns():
    assert list(read("n,y\n1,2\n", names=("N", "n", "y")).numbers) == ["n", "y"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("N,y\n\n3,1\n4,\n", "row 4, column y: the cell is empty"),
        ("N,y\n3,1\n4\n", "row 3, column y: the cell is empty"),
        ('y\n1\n""\n2\n', "row 3, column y: the cell is empty"),
        ("N,y\n3,n/a\n", "row 2, column y: 'n/a' is not a number"),
        ("N,y\n3,nan\n", "'nan' is not a number"),
        ("N,y\n3,1-2\n", "'1-2' is not a number"),
        ("N,y\n3,1e999\n", "is not a number"),
        ("N,y\n3,1,5\n", "row 2 has 3 cells"),
        ("N;y\n3;1,5\n4;2.5\n", "row 3, column y: '2.5' is not a number where the decimal mark is ','"),
        ("N\ty\n1,234\t1\n", "row 2, column N: 1,234 could mean 1234 or 1.234"),
        ("N;y\n1.234;1\n", "could mean"),
        ("y,y\n1,2\n", "two columns are headed y"),
        ('site,y\n"a,1\nb,2\n', "quotation mark"),
        ("u,v\n1,2\n", "no column headed N or y. Row 1 reads 'u, v'"),
        ("N,y\n", "no rows"),
        ("\n", "is empty"),
    ],
)
def test_a_doubtful_file_is_refused_with_the_place_named(text, message):
    with pytest.raises(DataError, match=message):
        read(text)


def test_the_decimal_mark_can_be_stated():
    assert [read("y\n1,234\n", decimal=mark).numbers["y"][0] for mark in ".,"] == [1234, 1.234]
