"""An option is declared once, and every interface shows it and names it in its own way."""

import inspect

import pytest

import irtstan
from tests.helpers import run


@pytest.mark.parametrize(
    ("command", "function", "python_only"),
    [
        ("fit", "fit", {"responses", "progress"}),
        ("compare", "compare_samplers", {"responses", "progress", "executor", "cpu_budget"}),
        ("score", "read_responses", {"source"}),
    ],
)
def test_every_option_has_its_flag(command, function, python_only, capsys):
    with pytest.raises(SystemExit):
        run(f"{command} --help")
    flags = capsys.readouterr().out.replace(",", " ").split()
    options = inspect.signature(getattr(irtstan, function)).parameters
    assert {x for x in options if f"--{x.replace('_', '-')}" not in flags} == python_only


def test_the_data_may_be_passed_by_name_and_a_misspelt_option_is_refused():
    assert irtstan.read_responses(source=[[1, 0]]).shape == (1, 2)
    with pytest.raises(irtstan.InputError, match=r"does not take chain\..*chains"):
        irtstan.fit(irtstan.example(), chain=2)


@pytest.mark.parametrize(
    ("flags", "options", "for_command", "for_python"),
    [
        ("", {}, "--missing 9", "missing='9'"),
        ("--target-ess 0", {"target_ess": 0}, "--target-ess must", "target_ess must"),
        ("--missing 9 --max-guess 2", {"missing": 9, "max_guess": 2}, "--max-guess", "max_guess"),
    ],
)
def test_a_message_names_what_the_user_would_type(
    flags, options, for_command, for_python, tmp_path, capsys
):
    answers = "x,y,z\n1,0,1\n0,1,1\n" + "1,9,0\n" * ("target_ess" not in options)
    (path := tmp_path / "y.csv").write_text(answers)
    assert run(f"fit {path} --out {tmp_path / 'out'} {flags}") == 2
    assert for_command in capsys.readouterr().err
    with pytest.raises(irtstan.InputError, match=for_python) as caught:
        irtstan.fit(path, **options)
    assert " --" not in str(caught.value)


def test_a_warning_points_at_the_user_s_line():
    with pytest.warns(irtstan.IrtstanWarning) as caught:
        irtstan.read_responses([[1, 0]], sheet="x")
    assert caught[0].filename == __file__
