"""Places to write results: all or nothing, and never over earlier ones."""

import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from canopy_spray.base.errors import InputError

_DRAFT = ".unfinished-"  # what a killed run leaves under such a name is no result


def check_unused(path: Path) -> None:
    """Refuse a file that exists or a folder that holds anything. Creates nothing."""
    if path.is_file():
        raise InputError(f"{path} already exists; choose another name or move it away")
    if path.is_dir() and any(not entry.name.startswith(_DRAFT) for entry in path.iterdir()):
        raise InputError(f"{path} is not empty; choose a new folder, so earlier results are kept")


def fresh_folder(path: Path) -> Path:
    """Create a folder for output that is worth keeping even if cut short, such as a live log."""
    check_unused(path)
    path.mkdir(parents=True, exist_ok=True)
    return path


def replace_file(path: Path, content: bytes) -> None:
    """After a crash or a full disk, `path` is as it was before."""
    with _draft(path.parent, path) as draft:
        draft.write_bytes(content)
        _sync(draft)
        draft.replace(path)


def new_file(path: Path, content: bytes) -> None:
    """Write a file that must not exist yet, whole or not at all."""
    check_unused(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    replace_file(path, content)


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """Gives a folder to write in. Its contents move to `path` only if the block ends well."""
    with ExitStack() as undo:
        if not path.exists():
            undo.callback(_remove_if_empty, path)
        # Inside it, since `path` may be a mount point, a link or the working directory.
        with _draft(fresh_folder(path), path) as draft:
            draft.mkdir()
            yield draft
            for file in filter(Path.is_file, draft.rglob("*")):
                _sync(file)
            check_unused(path)
            for entry in sorted(draft.iterdir()):
                undo.callback(_remove, path / entry.name)
                entry.rename(path / entry.name)
        undo.pop_all()
    for stale in path.glob(f"{_DRAFT}*"):
        _remove(stale)


@contextmanager
def _draft(folder: Path, result: Path) -> Iterator[Path]:
    draft = folder / f"{_DRAFT}{uuid4().hex[:8]}"
    try:
        yield draft
    except OSError as error:
        if error.errno and (error.filename is None or draft.name in str(error.filename)):
            error.filename = str(result)  # the name that the user knows
        raise
    finally:
        _remove(draft)


def _sync(path: Path) -> None:
    """Some file systems report a full disk only now."""
    with path.open("rb+") as file:
        os.fsync(file.fileno())


def _remove(path: Path) -> None:
    shutil.rmtree(path, ignore_errors=True)
    with suppress(OSError):
        path.unlink()


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
