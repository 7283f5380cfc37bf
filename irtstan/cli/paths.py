"""The files that a command reads, which its output must never replace."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from irtstan.data.item_details import details_beside
from irtstan.errors import listed
from irtstan.files import resolved
from irtstan.outputs.single import check_not_input

_INPUT_OPTIONS = (
    *("file", "parameters", "folder", "folders"),
    *("key", "anchors", "priors", "item_details", "stan_file", "stan_data"),
)


def list_input_paths(options: Mapping[str, Any]) -> list[Any]:
    """Return the option values that may be paths. `--priors learned`, for one, is not."""
    values = [*map(options.get, _INPUT_OPTIONS), details_beside(options.get("file"))]
    return [path for value in values if value for path in listed(value)]


def check_output_file(options: Mapping[str, Any]) -> None:
    """Refuse an `--out` file that is an input, with or without `--overwrite`."""
    check_not_input(options["out"], _iterate_input_files(options))


def _iterate_input_files(options: Mapping[str, Any]) -> Iterator[Path]:
    for path in list_input_paths(options):
        if not Path(path).is_dir():
            yield Path(path)
            continue
        from irtstan.posterior.storage import FIT_FOLDER, POSTERIOR

        directory = resolved(path)
        if (directory / POSTERIOR).exists():
            yield from (directory / name for name in FIT_FOLDER.list_file_names(directory))
        else:
            yield from directory.rglob("*")
