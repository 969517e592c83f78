"""Keeps a command from writing over one of its inputs."""

from collections.abc import Collection, Iterable
from pathlib import Path

from gxeflow.config.names import list_file_set
from gxeflow.errors import GxeflowError
from gxeflow.storage.digest import hash_file
from gxeflow.storage.manifest import Manifest


def require_distinct_output(
    output_path: Path, inputs: Iterable[object], argument: str, input_digests: Collection[str] = ()
) -> None:
    """Refuse an `output_path` that is one of `inputs`, under any name or link.

    Inputs that are not paths, such as data frames, are ignored. `argument` names the output.
    `input_digests` identify further inputs by content, such as those that a model was fitted to.
    """
    if input_digests and output_path.is_file() and hash_file(output_path) in input_digests:
        raise GxeflowError(
            f"{argument} would overwrite the input {output_path}, which the model was fitted to. "
            "Choose another name."
        )
    names = (str(Path(name).expanduser()) for name in inputs if isinstance(name, str | Path))
    for path in (Path(part) for name in names for part in list_file_set(name)):
        if output_path.exists() and path.exists() and output_path.samefile(path):
            raise GxeflowError(f"{argument} would overwrite the input {path}. Choose another name.")


def preserve_edited_result(output_path: Path) -> None:
    """If `output_path` is a study's result that the user edited, give it a dated name."""
    for directory in output_path.absolute().parents:
        manifest = Manifest(directory)
        if manifest.get_relative_path(output_path) in manifest.snapshot:
            return manifest.preserve_user_file(output_path)
    return None
