"""Self-contained HTML pages. Jinja escapes every value, so users' text stays text."""

import pickle
from contextlib import suppress
from pathlib import Path
from typing import Any

import jinja2
from jinja2.bccache import Bucket

from irtstan import __version__
from irtstan.files import cache_folder, digest

HTML = (".html", ".htm")
_SETTINGS: dict[str, Any] = {"autoescape": True, "trim_blocks": True, "lstrip_blocks": True}


class _CompiledTemplates(jinja2.FileSystemBytecodeCache):
    """Compiling the templates takes longer than the rest of a small report. A cache may fail."""

    def load_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError, EOFError, pickle.UnpicklingError):
            super().load_bytecode(bucket)

    def dump_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError):
            Path(self.directory).mkdir(parents=True, exist_ok=True)
            super().dump_bytecode(bucket)


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("irtstan.reporting"),
    # Jinja notices a change to a template, but none to itself or to its settings.
    bytecode_cache=_CompiledTemplates(
        str(cache_folder() / "templates" / digest(jinja2.__version__, _SETTINGS))
    ),
    undefined=jinja2.StrictUndefined,
    **_SETTINGS,
)


def render_page(template: str, **values: Any) -> bytes:
    return _TEMPLATES.get_template(template).render(version=__version__, **values).encode()
