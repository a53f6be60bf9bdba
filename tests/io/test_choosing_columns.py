import pytest
from numpy.testing import assert_array_equal

from latentia.exceptions import CSVLoadError
from latentia.io import read_observations, read_series


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("v\n5\n2\n9\n", {}),
        ("k,site,gain,v,spare\n1,a,3,5,\n2,b,3,2,\n3,a,3,9,\n", {}),
        ("user_id,time (s),v\n8,0.5,5\n3,1.0,2\n8,4.5,9\n", {}),
        ("when,v\n4,5\n1,2\n7,9\n", {"time": "when"}),
        ("k,v,g\n1,5,7\n2,2,7\n1,9,3\n", {"by": "g"}),
    ],
)
def test_the_only_plausible_column(saved, text, options):
    assert read_series(saved(text), **options).iloc[:, 0].tolist() == [5, 2, 9]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("k,T,v\n1,4,5\n2,1,2\n3,7,9\n", "several columns.*among 'T', 'v'$"),
        ("u,v\n4,5\noops,2\n7,9\n", "among 'u', 'v'$"),
        ("k,v\n1,5\n2,oops\n3,9\n", "line 3, column 'v'"),
        ("v\noops\n5\n9\n", "line 2, column 'v'"),
        ("k,site\n1,a\n2,b\n", "no column looks like data"),
    ],
)
def test_no_guess_between_columns(saved, text, message):
    with pytest.raises(CSVLoadError, match=message):
        read_series(saved(text))


def test_unknown_option(saved):
    with pytest.raises(TypeError, match="seperator"):
        read_series(saved("v\n1\n"), seperator=",")


@pytest.mark.parametrize(
    ("text", "options", "observations", "states"),
    [
        ("n,X,Y,Y0\n1,0,0.5,9\n2,1.0,1.5,9\n", {}, [0.5, 1.5], [0, 1]),
        ("X,Y\n0.5,1\n", {"ref": ""}, [1], None),
        ("Y10,Y2,Y1\n1,2,3\n", {}, [[3, 2, 1]], None),
        ("Y_1,Y_0,truth\n1,2,3\n", {"ref": "truth"}, [[2, 1]], [3]),
        ("a,b,Y\n1,2,3\n", {"columns": ["b", "a"]}, [[2, 1]], None),
        ("n,X,load\n1,1,4\n2,0,2\n", {}, [4, 2], [1, 0]),
    ],
)
def test_observations(saved, text, options, observations, states):
    y, x = read_observations(saved(text), **options)
    assert y.tolist() == observations
    assert y.flags.writeable
    assert_array_equal(x, states, strict=True)


@pytest.mark.parametrize("cell", ["0.5", "", "calm", "inf"])
def test_reference_must_be_integers(saved, cell):
    with pytest.raises(CSVLoadError, match=r"line 3, column 'X'.*ref option"):
        read_observations(saved(f"X,Y\n0,1\n{cell},2\n1,3\n"))


def test_repeated_channel(saved):
    with pytest.raises(CSVLoadError, match="same number"):
        read_observations(saved("Y1,Y_1\n1,2\n"))
