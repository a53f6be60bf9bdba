"""Writing never loses a file."""

import os
import stat

import pytest

from latentia._files import atomic_path, check_outputs
from latentia.exceptions import InputError

POSIX = pytest.mark.skipif(os.name != "posix", reason="needs modes, links and pipes")


@pytest.fixture
def old(tmp_path):
    (path := tmp_path / "data.csv").write_text("old")
    return path


def write(path, then=None):
    with atomic_path(path) as scratch:
        scratch.write_text("new")
        if then:
            raise then


def test_a_file_is_replaced_only_once_it_is_complete(old):
    with atomic_path(old) as scratch:
        scratch.write_text("new")
        assert (scratch.suffix, old.read_text()) == (".csv", "old")
    assert old.read_text() == "new"
    assert list(old.parent.iterdir()) == [old]


@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt, OSError])
def test_a_failed_write_leaves_the_old_file_and_no_litter(old, error):
    with pytest.raises(error):
        write(old, then=error())
    assert old.read_text() == "old"
    assert list(old.parent.iterdir()) == [old]


def test_an_error_names_the_target_and_not_the_scratch_file(tmp_path):
    with pytest.raises(FileNotFoundError) as caught:
        write(target := tmp_path / "absent" / "out.csv")
    assert caught.value.filename == str(target)


@POSIX
def test_permissions_and_links_survive(old):
    old.chmod(0o640)
    (link := old.with_name("link.csv")).symlink_to(old)
    write(link)
    assert link.is_symlink()
    assert (old.read_text(), stat.S_IMODE(old.stat().st_mode)) == ("new", 0o640)


@POSIX
def test_a_pipe_is_written_in_place(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        write(pipe)
        assert reader.read() == "new"
    assert pipe.is_fifo()


@pytest.mark.parametrize(
    ("outputs", "message"),
    [
        (["data.csv"], "also an input"),
        (["sub/../data.csv"], "also an input"),
        (["a.csv", None, "./a.csv"], "also another output"),
        (["sub"], "is a folder"),
        (["absent/a.csv"], "does not exist"),
    ],
)
def test_outputs_that_would_lose_something_are_refused(old, monkeypatch, outputs, message):
    monkeypatch.chdir(old.parent)
    os.mkdir("sub")
    with pytest.raises(InputError, match=message):
        check_outputs(outputs, [None, old])


@POSIX
@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_an_input_is_recognised_through_a_link(old, link):
    link(old, alias := old.with_name("alias.csv"))
    with pytest.raises(InputError, match="also an input"):
        check_outputs([alias], [old])


def test_acceptable_outputs_are_left_untouched(old):
    check_outputs([old, old.with_name("new.csv"), None], [old.with_name("input.csv")])
    assert list(old.parent.iterdir()) == [old]
    assert old.read_text() == "old"
