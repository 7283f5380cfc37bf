"""A damaged, full or shared kernel cache costs a compilation, and never a failure."""

import ast
import os
import resource
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import pytest

from irtstan import kernel_cache
from irtstan.numerics import jit


def double_value(value):
    return 2 * value


def get_first_field(pair):
    return pair.first


@pytest.fixture
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setattr(jit, "KERNEL_CACHE", tmp_path)
    return tmp_path


def list_files(directory):
    return [path for path in directory.rglob("*") if path.is_file()]


def count_cache_hits(*values):
    """Call a new dispatcher, which has only the disk cache, as in a new process."""
    dispatcher = jit.kernel(double_value)
    assert [dispatcher(value) for value in values] == [2 * value for value in values]
    return dispatcher.stats.cache_hits.total()


@pytest.mark.parametrize(
    "corrupt",
    [
        lambda content: b"",
        lambda content: content[: len(content) // 2],
        lambda content: content[:200] + bytes(200) + content[400:],
    ],
    ids=["empty", "truncated", "zeroed"],
)
def test_corrupt_file_is_a_miss_and_is_rewritten(cache_directory, corrupt):
    assert count_cache_hits(3) == 0 and any(jit.KERNEL_CACHE.glob("*.kernel"))
    for path in list_files(cache_directory):
        path.write_bytes(corrupt(path.read_bytes()))
    assert count_cache_hits(3) == 0
    assert count_cache_hits(3) == 1


def test_full_disk_is_a_miss_and_leaves_no_file(cache_directory):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        hit_count = count_cache_hits(3)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert hit_count == 0 and not list_files(cache_directory)


def test_interleaved_writers_keep_both_signatures(cache_directory, monkeypatch):
    replace = os.replace

    def run_second_writer_first(source, target):
        monkeypatch.setattr(os, "replace", replace)
        count_cache_hits(1.25)
        replace(source, target)

    monkeypatch.setattr(os, "replace", run_second_writer_first)
    count_cache_hits(3)
    assert count_cache_hits(3, 1.25) == 2


def test_classes_with_equal_names_do_not_share_machine_code(cache_directory):
    for fields in (["first", "second"], ["second", "first"]):
        pair = NamedTuple("Pair", [(field, int) for field in fields])(1, 2)
        assert jit.kernel(get_first_field)(pair) == pair.first


def test_editing_an_unkeyed_source_file_invalidates_its_kernels(tmp_path):
    for value in (1, 2):
        (tmp_path / "script.py").write_text(
            f"from irtstan.numerics.jit import kernel\nVALUE = {value}\n"
            "print(kernel(lambda: VALUE)())"
        )
        environment = os.environ | {"IRTSTAN_CACHE": str(tmp_path)}
        output = subprocess.check_output([sys.executable, tmp_path / "script.py"], env=environment)
        assert int(output) == value


def test_only_idle_keys_are_pruned(tmp_path, monkeypatch):
    monkeypatch.setenv("IRTSTAN_CACHE", str(tmp_path))
    current = kernel_cache.open_cache_directory()
    idle_days = {current.name: 90, "a" * 16: 31, "b" * 16: 29, "notes": 90}
    for name, days in idle_days.items():
        (directory := current.with_name(name)).mkdir(exist_ok=True)
        (directory / "entry").touch()
        os.utime(directory, (time.time() - days * 86400,) * 2)
    kernel_cache.open_cache_directory()
    remaining = {path.parent.name for path in list_files(tmp_path)}
    assert remaining == {current.name, "b" * 16, "notes"}
    assert time.time() - current.stat().st_mtime < 60


def test_modules_with_kernels_import_no_unkeyed_module():
    unkeyed = tuple(
        f"irtstan.{path.removesuffix('.py').replace('/', '.')}"
        for path in kernel_cache.UNKEYED_PATHS
    )
    for path in Path(kernel_cache.__file__).parent.rglob("*.py"):
        nodes = ast.walk(ast.parse(path.read_bytes()))
        modules = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
        if "irtstan.numerics.jit" in modules:
            assert not [name for name in modules if name.startswith(unkeyed)], path
