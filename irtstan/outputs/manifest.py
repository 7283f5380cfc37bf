"""The checksums of the files that irtstan wrote in a result directory. They move with it."""

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from irtstan.files import file_digest

MANIFEST_NAME = "irtstan-manifest.json"


def read_manifest(directory: Path, record_name: str) -> dict[str, str] | None:
    """Return the SHA-256 by file name, or None without a valid manifest for `record_name`."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        manifest = json.loads((directory / MANIFEST_NAME).read_bytes())
        if manifest["record"] == record_name:
            checksums = dict(manifest["sha256"])
            # Only names in the directory count, so an entry such as "../x" has no effect.
            return {x.name: checksums[x.name] for x in directory.iterdir() if x.name in checksums}
    return None


def write_manifest(directory: Path, record_name: str, checksums: Mapping[str, str]) -> None:
    text = json.dumps({"record": record_name, "sha256": checksums}, indent=2, sort_keys=True)
    (directory / MANIFEST_NAME).write_text(text + "\n", "utf-8")


def matches_checksum(path: Path, *checksums: str | None) -> bool:
    try:
        return path.is_file() and file_digest(path) in checksums
    except OSError:
        return False
