"""Places to write results, without ever overwriting earlier ones."""

from pathlib import Path

from canopy_spray.base.errors import InputError


def check_unused(path: Path) -> None:
    """Refuse a file that exists or a folder that holds anything. Creates nothing."""
    if path.is_file():
        raise InputError(f"{path} already exists; choose another name or move it away")
    if path.is_dir() and any(path.iterdir()):
        raise InputError(f"{path} is not empty; choose a new folder, so earlier results are kept")


def fresh_folder(path: Path) -> Path:
    """Create an output folder. Call it once the input has been checked."""
    check_unused(path)
    path.mkdir(parents=True, exist_ok=True)
    return path
