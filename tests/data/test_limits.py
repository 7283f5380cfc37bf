"""Reading in a process of its own, under a cap on memory and on processor time."""

import gzip
import io
import os
import subprocess
import sys
import threading
import zipfile

import openpyxl
import proclimits
import pytest

from irtstan.data.limits import available_memory

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's resource limits")

CAPPED = """
import os, resource, sys
os.environ["OPENBLAS_NUM_THREADS"] = "1"
resource.setrlimit(resource.RLIMIT_AS, (3 << 30, 3 << 30))
import irtstan
read = irtstan.read_responses
# Each file gets three seconds of the processor, which a busy machine does not shorten.
for path in sys.argv[1:]:
    used = int(sum(os.times()[:2])) + 1
    resource.setrlimit(resource.RLIMIT_CPU, (used + 3, resource.RLIM_INFINITY))
    try:
        print(read(path))
    except irtstan.InputError as error:
        print(str(error)[:300])
print(open("/proc/self/status").read().partition("VmHWM:")[2].split()[0])
"""
# Forking skips the imports, and each child then leaves through the interpreter's usual exit.
EXITS = """
import gc, os, sys, chardet, clevercsv, irtstan
read = irtstan.read_responses
gc.freeze()
for _ in range(int(sys.argv[2])):
    if not os.fork():
        sys.exit(read(sys.argv[1]).shape != (3, 2))
    assert os.wait()[1] == 0
"""
SMALL = b"a,b\n0,1\n1,1\n0,0\n"


def python(*arguments):
    done = subprocess.run(
        [sys.executable, "-c", *map(str, arguments)], capture_output=True, text=True, timeout=200
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.splitlines()


CELL = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
FAR_CELL = (
    '<table:table-row table:number-rows-repeated="1048572"><table:table-cell/></table:table-row>'
    '<table:table-row><table:table-cell table:number-columns-repeated="51"/>'
    f"{CELL.format('x')}</table:table-row>"
)


def open_document(more_rows):
    rows = "".join(
        f"<table:table-row>{(CELL * 2).format(*x)}</table:table-row>" for x in ("ab", "01", "11")
    )
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml", f'<table:table table:name="S">{rows}{more_rows}</table:table>'
        )
    return file.getvalue()


def test_a_small_file_reads_and_hopeless_ones_are_refused_quickly(tmp_path):
    book = openpyxl.Workbook()
    for row in (["a", "b"], [0, 1], [1, 1]):
        book.active.append(row)
    book.active["AZ1048576"] = "x"
    book.save(tmp_path / "stray.xlsx")
    files = {
        "small.csv": (SMALL, "3 persons x 2 items"),
        "letters.csv": (b"x" * 40_000, "has no"),
        "digits.csv": (b"1" * 40_000, "has no"),
        "wide.csv": (b"1," * 2_000_000, "limit of 30,000"),
        "swelling.csv.gz": (gzip.compress(b"0,1\n" * (1 << 22)) * 400, "free memory"),
        "stray.xlsx": ((tmp_path / "stray.xlsx").read_bytes(), "row 1048576 and column 52"),
        "small.ods": (open_document(""), "2 persons x 2 items"),
        "stray.ods": (open_document(FAR_CELL), "row 1048576 and column 52"),
    }
    for name, (content, _) in files.items():
        (tmp_path / name).write_bytes(content)
    *said, peak = python(CAPPED, *(tmp_path / name for name in files))
    for line, (_, words) in zip(said, files.values(), strict=True):
        assert words in line
    assert int(peak) < 700_000  # kilobytes


@pytest.mark.slow
def test_the_process_never_aborts_as_it_exits(tmp_path):
    (tmp_path / "small.csv").write_bytes(SMALL)
    python(EXITS, tmp_path / "small.csv", 500)


def test_a_pipe_is_read_once_even_if_it_is_refused(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[b"a,b\n0,1\n1,99\n0,1\n"], daemon=True).start()
    assert "holds '99'" in python(CAPPED, pipe)[0]


@pytest.mark.parametrize(
    ("membership", "filesystem", "limit_file", "usage_file", "cache_key"),
    [
        ("0:", "cgroup2 cgroup2 rw", "max", "current", "inactive_file"),
        (
            "4:memory",
            "cgroup cgroup rw,memory",
            "limit_in_bytes",
            "usage_in_bytes",
            "total_inactive_file",
        ),
    ],
    ids=["v2", "v1"],
)
def test_available_memory_is_the_headroom_of_the_tightest_cgroup(
    tmp_path, monkeypatch, request, membership, filesystem, limit_file, usage_file, cache_key
):
    megabytes_by_group = {"pod": (100, 80, 10), "pod/job": (60, 20, 0)}
    for group, (limit, usage, page_cache) in megabytes_by_group.items():
        (directory := tmp_path / group).mkdir()
        (directory / f"memory.{limit_file}").write_text(f"{limit << 20}\n")
        (directory / f"memory.{usage_file}").write_text(f"{usage << 20}\n")
        (directory / "memory.stat").write_text(f"{cache_key} {page_cache << 20}\n")
    (tmp_path / "cgroup").write_text(f"{membership}:/pod/job\n")
    (tmp_path / "mountinfo").write_text(f"40 36 0:36 / {tmp_path} rw - {filesystem}\n")
    monkeypatch.setattr("proclimits._cgroup._PROC_SELF_CGROUP", tmp_path / "cgroup")
    monkeypatch.setattr("proclimits._cgroup._PROC_SELF_MOUNTINFO", tmp_path / "mountinfo")
    proclimits.clear_cache()
    request.addfinalizer(proclimits.clear_cache)
    assert available_memory() == (100 - 80 + 10) << 20
