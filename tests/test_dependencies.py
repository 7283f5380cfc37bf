"""What we need of our dependencies, beyond what they document."""

import ast
import re
import sys
import tomllib
from importlib import metadata
from pathlib import Path
from pkgutil import resolve_name

import numba
import numpy as np
import pytest
from packaging.requirements import Requirement
from packaging.version import Version

from irtstan.numerics import jit

ROOT = Path(__file__).parents[1]
PRIVATE = {
    "numba.core.cgutils:get_or_insert_function": "numerics/lanes.py",
    "numba.core.cgutils:get_item_pointer": "numerics/lanes.py",
    "numba.core.cgutils:unpack_tuple": "numerics/lanes.py",
    "numba.core.base:BaseContext.cast": "numerics/lanes.py",
    "numba.core.base:BaseContext.get_dummy_value": "numerics/lanes.py",
    "numba.core.base:BaseContext.get_value_type": "numerics/lanes.py",
    "numba.core.base:BaseContext.make_array": "numerics/lanes.py",
    "numba.core.caching:NullCache": "kernel_cache.py",
    "numba.core.codegen:CPUCodegen.magic_tuple": "kernel_cache.py",
    "numba.core.codegen:CodeLibrary.has_dynamic_globals": "kernel_cache.py",
    "numba.core.compiler:CompileResult._rebuild": "kernel_cache.py",
    "numba.core.compiler:CompileResult._reduce": "kernel_cache.py",
    "numba.core.serialize:dumps": "kernel_cache.py",
    "numba.core.options:DefaultOptions._nrt": "numerics/jit.py",
    "numba.core.options:DefaultOptions.no_cfunc_wrapper": "numerics/jit.py",
    "numba.core.options:DefaultOptions.no_cpython_wrapper": "numerics/jit.py",
    "numba.core.types:BaseNamedTuple": "numerics/jit.py",
    "numba.core.typing.templates:AbstractTemplate": "numerics/jit.py",
    "numba.core.typing.templates:AttributeTemplate": "numerics/jit.py",
}


@pytest.mark.parametrize("name", PRIVATE)
def test_a_private_name_has_not_moved(name):
    try:
        resolve_name(name)
    except ImportError, AttributeError:
        pytest.fail(f"{name} has moved, and irtstan/{PRIVATE[name]} needs it.")


def allocate():
    return np.empty(3)


def test_numba_still_obeys_our_private_options(tmp_path, monkeypatch):
    monkeypatch.setattr(jit, "KERNEL_CACHE", tmp_path)
    with pytest.raises(numba.TypingError):
        jit.kernel(allocate)()
    jit.managed_kernel(allocate)()
    assert any(jit.KERNEL_CACHE.glob("*.kernel")), (
        "numba no longer uses the cache that kernel_cache.py sets"
    )


def test_numba_is_bounded_at_the_tested_minor_version():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    (requirement,) = (x for x in map(Requirement, project["dependencies"]) if x.name == "numba")
    tested = Version(numba.__version__)
    assert tested in requirement.specifier
    assert f"{tested.major}.{tested.minor + 1}.0" not in requirement.specifier


def test_only_public_pandas_modules_are_imported():
    for path in ROOT.glob("irtstan/**/*.py"):
        modules = re.findall(r"(?:from|import) (pandas\.[\w.]+)", path.read_text("utf-8"))
        assert all(name.startswith(("pandas.api", "pandas.errors")) for name in modules), path


def test_the_package_declares_what_it_imports_and_no_more():
    imported = {"h5netcdf", "h5py"}  # xarray imports these for us
    for path in ROOT.glob("irtstan/**/*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                imported |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                imported.add(node.module.partition(".")[0])
    imported -= {*sys.stdlib_module_names, "irtstan", "distributed"}  # the last is an extra
    sources = metadata.packages_distributions()
    needed = {sources[module][0].lower().replace("_", "-") for module in imported}
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert {re.match(r"[\w-]+", line)[0] for line in project["dependencies"]} == needed
