"""The teacher's weights: from a folder that the user names, or fetched once from Hugging Face."""

import hashlib
import sys
from pathlib import Path

from canopy_spray.base.arrays import Array
from canopy_spray.base.errors import InputError, check_size

REPOSITORY, FILE = "facebook/dinov2-small", "model.safetensors"
_REVISION = "ed25f3a31f01632728cabb09d1542f84ab7b0056"
_SHA256 = "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1"
_MAX_BYTES = 100_000_000


class NoTeacherError(InputError):
    """The weights are not at hand. Painted labels still teach a model."""


def load_weights(place: Path | bool) -> dict[str, Array]:
    """`place` is the file or its folder, or True for the hub's cache and else the hub."""
    try:
        from safetensors.numpy import load

        path = place if isinstance(place, Path) else _fetch()
    except ImportError as error:  # rosdep brings neither library
        fix = f"{sys.executable} -m pip install huggingface_hub safetensors"
        raise NoTeacherError(f"the teacher needs {error.name}; run: {fix}") from error
    fix = f"download {FILE} of {REPOSITORY} from Hugging Face"
    path = path / FILE if path.is_dir() else path
    if not path.is_file():
        raise InputError(f"there are no teacher's weights at {path}; {fix}")
    check_size(path, _MAX_BYTES, fix)
    content = path.read_bytes()
    if hashlib.sha256(content).hexdigest() != _SHA256:
        raise InputError(f"{path} is damaged or is another model; delete it, and {fix}")
    return load(content)


def _fetch() -> Path:
    import huggingface_hub as hub

    if isinstance(kept := hub.try_to_load_from_cache(REPOSITORY, FILE, revision=_REVISION), str):
        return Path(kept)
    try:
        # With no network this fails at once, where the download would try for half a minute.
        hub.get_hf_file_metadata(hub.hf_hub_url(REPOSITORY, FILE, revision=_REVISION))
        return Path(hub.hf_hub_download(REPOSITORY, FILE, revision=_REVISION))
    except Exception as error:  # each version of the hub's client has its own kinds
        raise NoTeacherError(
            f"the teacher's weights are not on this computer, and {REPOSITORY} cannot be fetched; "
            f"go online once, or name a folder that holds its {FILE} with --teacher"
        ) from error
