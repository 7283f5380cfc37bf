"""The message that numba is compiling irtstan's kernels."""

import numba
import pytest

import irtstan
from irtstan import compile_notice

MESSAGE = "Compiling irtstan's kernels"


@pytest.fixture(autouse=True)
def _reset_listener(monkeypatch, capsys):
    irtstan.fit(irtstan.example(), sampler="grid", seed=1, draws=10)
    capsys.readouterr()
    monkeypatch.setattr(compile_notice, "MAX_GAP_SECONDS", 0)


def create_kernel(module_name):
    def increment(x):
        return x + 1

    increment.__module__ = module_name
    return numba.njit(increment)


def test_each_new_signature_prints_a_message(capsys):
    kernel = create_kernel("irtstan.engine.nodes")
    for argument, expected_count in ((1, 1), (2, 0), (1.5, 1)):
        kernel(argument)
        assert capsys.readouterr().err.count(MESSAGE) == expected_count


def test_consecutive_compilations_share_one_message(capsys, monkeypatch):
    kernel = create_kernel("irtstan.engine.nodes")
    kernel(1)
    monkeypatch.setattr(compile_notice, "MAX_GAP_SECONDS", 1000)
    kernel(1.5)
    assert capsys.readouterr().err.count(MESSAGE) == 1


def test_other_packages_kernels_print_nothing(capsys):
    create_kernel(__name__)(1)
    assert MESSAGE not in capsys.readouterr().err
