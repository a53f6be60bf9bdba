"""Writing files so that nothing is lost: atomically, and never over an input."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from latentia.exceptions import InputError

PathLike = str | os.PathLike[str]


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path with the same suffix, which replaces `path` if the block succeeds."""
    if Path(path).exists() and not Path(path).is_file():  # a pipe or device cannot be replaced
        yield Path(path)
        return
    target = Path(path).resolve()
    scratch = target.with_name(f".{secrets.token_hex(6)}{target.suffix}")
    try:
        yield scratch
        if target.exists():
            shutil.copymode(target, scratch)
        scratch.replace(target)
    except OSError as error:
        cause = error.strerror or f"it could not be written ({error})"
        raise OSError(error.errno, cause, str(path)) from error
    finally:
        scratch.unlink(missing_ok=True)


def check_outputs(outputs: Iterable[PathLike | None], inputs: Iterable[PathLike | None]) -> None:
    """Refuse, before any work, outputs that cannot be written or would replace another file."""
    taken = [(Path(path), "an input") for path in inputs if path is not None]
    for path in (Path(output) for output in outputs if output is not None):
        if str(path) == "-":
            raise InputError("an output needs a file name; - stands for standard input only")
        if path.is_dir():
            raise InputError(f"cannot write {path}: it is a folder")
        if not path.parent.is_dir():
            raise InputError(f"cannot write {path}: the folder {path.parent} does not exist")
        for other, role in taken:
            linked = path.exists() and other.exists() and path.samefile(other)
            if linked or path.resolve() == other.resolve():
                raise InputError(f"cannot write {path}: it is also {role}")
        taken.append((path, "another output"))
