import pytest

from latentia.cli import main


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Run a command in an empty folder; return its status, its output and its errors."""
    monkeypatch.chdir(tmp_path)

    def command(line, *more):
        return main([*line.split(), *more]), *capsys.readouterr()

    return command
