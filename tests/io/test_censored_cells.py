import pytest

import latentia
from latentia.exceptions import CSVLoadError


@pytest.mark.parametrize("text", ["<0.1\n0.5\n0.7\n0.2\n", "1;<0,1\n2;0,5\n3;0,7\n4;0,2\n"])
def test_a_censored_first_reading_is_not_taken_for_a_header(text, tmp_path):
    (path := tmp_path / "log.csv").write_text(text)
    with pytest.raises(CSVLoadError, match=r"line 1.*<0"):
        latentia.read_table(path, "column2" if ";" in text else "column1")


def test_a_name_may_hold_a_limit(tmp_path):
    (path := tmp_path / "ages.csv").write_text("<5,>65\n1.5,2.5\n3.5,4.5\n5.5,0.5\n")
    assert latentia.read_table(path, ">65").iloc[:, 0].tolist() == [2.5, 4.5, 0.5]
