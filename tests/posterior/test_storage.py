import json
import shutil
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import h5netcdf
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from arviz_stats import summary

import irtstan
from tests.helpers import contents

RELEASED = sorted(Path(__file__).with_name("saved").iterdir())


@pytest.mark.parametrize("sampler", ["grid", "metropolis-2"])
def test_a_fit_comes_back_whole(sampler, tmp_path):
    frame = irtstan.simulate(items=5, persons=60, missing=0.2, seed=1).to_frame()
    frame.index, frame.columns = [f"00{n} ã" for n in range(60)], list("çdefg")
    fit = irtstan.fit(
        frame, model="4pno", sampler=sampler, seed=1, draws=50, max_slip=0.2, track=["003 ã"]
    )
    fit.save(tmp_path / "résultats 1")
    loaded = irtstan.load(tmp_path / "résultats 1")
    xr.testing.assert_identical(loaded.idata, fit.idata)
    for table in ("items", "summary", "abilities", "plausible_values"):
        pd.testing.assert_frame_equal(getattr(loaded, table)(), getattr(fit, table)())
    assert loaded.run == fit.run == json.loads((tmp_path / "résultats 1" / "run.json").read_text())


def test_arviz_reads_the_datatree(exam_fit):
    theirs = summary(exam_fit.idata, var_names="b", round_to="none")
    assert list(theirs["ess_bulk"]) == pytest.approx(
        list(exam_fit.summary().query("parameter == 'b'")["ess_bulk"]), rel=1e-3
    )


@pytest.mark.parametrize("folder", RELEASED, ids=lambda folder: folder.name)
def test_a_fit_saved_by_an_earlier_release_opens(folder):
    """Never regenerate these. A new format version adds a folder."""
    fit = irtstan.load(folder)
    assert fit.run == json.loads((folder / "run.json").read_text())
    for name, error in (("items", 1e-9), ("summary", 1e-3), ("abilities", 0.05)):
        saved = pd.read_csv(folder / f"{name}.csv", dtype={"person": str})
        if folder.name == "format-2-survey":  # its population is estimated again, with the weights
            saved = saved.drop(columns=["group_mean", "group_sd"], errors="ignore")
            saved = saved[["person"]] if name == "abilities" else saved
        pd.testing.assert_frame_equal(
            getattr(fit, name)()[list(saved)], saved, rtol=error, atol=error, check_dtype=False
        )


def test_a_keyed_fit_in_format_2_applies_its_key_and_keeps_its_scale():
    fit = irtstan.load(Path(__file__).with_name("saved") / "format-2-keyed")
    options = np.array([*fit.responses.choices.options, ""])
    sheets = options[fit.responses.choices.chosen].reshape(fit.responses.shape)
    row = (sheets == "").any(1).argmax()
    score, expected = fit.score(sheets[[row]]).iloc[0, 1:], fit.abilities().iloc[row, 1:]
    assert list(score) == pytest.approx(list(expected), abs=1e-3) and score["answered"] < 6
    assert fit.overall[1] > 1.2 and fit.reporting.transform == (50, 10)


def test_one_long_name_does_not_pad_the_others(tmp_path):
    frame = irtstan.simulate(items=5, persons=20_000, seed=1).to_frame()
    frame.index = ["é" * 5000, *(f"p{number}" for number in range(1, 20_000))]
    frame["remark"] = frame.index
    fit = irtstan.fit(frame, items="item*", sampler="grid", seed=1, draws=50)
    fit.save(tmp_path)
    assert (tmp_path / "posterior.nc").stat().st_size < 3e6
    tracemalloc.start()
    loaded = irtstan.load(tmp_path)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 5e7
    assert list(loaded.responses.persons) == list(loaded.responses.background["remark"])
    assert list(loaded.responses.persons) == list(frame.index)


def test_a_damaged_or_newer_file_is_a_plain_error(tmp_path):
    path = Path(shutil.copy(RELEASED[0] / "posterior.nc", tmp_path))
    with h5netcdf.File(path, "a") as file:
        file.attrs["format_version"] = 99
    with pytest.raises(irtstan.InputError, match="newer irtstan"):
        irtstan.load(tmp_path)
    path.write_bytes(path.read_bytes()[:-3000])
    with pytest.raises(irtstan.InputError, match="damaged"):
        irtstan.load(tmp_path)


@pytest.mark.parametrize("name", ["thesis.docx", "items.csv", "run.json"])
def test_a_folder_that_holds_something_else_is_left_alone(exam_fit, tmp_path, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(irtstan.InputError, match=name):
        exam_fit.save(tmp_path)
    assert contents(tmp_path) == {name: b"{}"}


@pytest.mark.parametrize("fault", [OSError(28, "No space left on device"), KeyboardInterrupt()])
def test_a_failed_save_loses_no_earlier_result(exam_fit, tmp_path, fault):
    def fail(_):
        raise fault

    earlier = Path(shutil.copytree(RELEASED[0], tmp_path / "earlier"))
    for folder in (earlier, tmp_path / "new"):
        with pytest.raises((irtstan.EnvironmentFailure, KeyboardInterrupt)):
            exam_fit.save(folder, also=fail)
    assert contents(earlier) == contents(RELEASED[0]) and not (tmp_path / "new").exists()


def test_two_saves_at_once_leave_one_whole_result(exam_fit, tmp_path):
    fits = [exam_fit, irtstan.load(RELEASED[0])] * 2
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda fit: fit.save(tmp_path), fits))
    survivor = irtstan.load(tmp_path)
    assert survivor.run == json.loads((tmp_path / "run.json").read_text())
    assert len(pd.read_csv(tmp_path / "abilities.csv")) == survivor.responses.shape[0]
    assert not any(name.startswith(".") for name in contents(tmp_path))


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")  # h5netcdf's own
def test_any_zeroed_block_is_refused(tmp_path):
    irtstan.fit(irtstan.example(), sampler="grid", seed=1, draws=100).save(tmp_path)
    path = tmp_path / "posterior.nc"
    whole = path.read_bytes()
    for start in range(0, len(whole), 4096):
        block = whole[start : start + 4096]
        if any(block):
            path.write_bytes(whole[:start] + bytes(len(block)) + whole[start + 4096 :])
            with pytest.raises(irtstan.InputError, match="damaged"):
                irtstan.load(path)


def test_changing_the_datatree_does_not_change_the_fit():
    fit = irtstan.fit(irtstan.example(), sampler="grid", seed=1, draws=100)
    items, answers = fit.items(), fit.responses.to_numpy()
    fit.idata.posterior["a"].values *= 2
    fit.idata["observed_data"]["code"].values[:] = 0
    pd.testing.assert_frame_equal(fit.items(), items)
    assert (fit.responses.to_numpy() == answers).all()
