import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import special

import irtstan
from tests.helpers import log_joint_on_nodes, run

NODES = np.linspace(-8, 8, 3201)


def exact_posteriors(y, values, logistic=False):
    return special.softmax(log_joint_on_nodes(y, values, NODES, logistic), axis=1)


def test_scores_from_known_parameters_match_quadrature():
    exam = irtstan.simulate(items=30, persons=200, model="4pno", missing=0.3, seed=1)
    posterior = exact_posteriors(exam.to_numpy(), exam.true_items[list("abcd")].to_numpy().T)
    mean = posterior @ NODES
    found = irtstan.score(exam.true_items, exam)
    np.testing.assert_allclose(found["mean"], mean, atol=1e-4)
    np.testing.assert_allclose(found["sd"], np.sqrt(posterior @ NODES**2 - mean**2), atol=1e-4)
    for name, level in (("q05", 0.05), ("q95", 0.95)):
        np.testing.assert_allclose(
            found[name], NODES[(posterior.cumsum(1) < level).sum(1)], atol=0.015
        )


def test_each_convention_means_its_own_formula():
    exam = irtstan.simulate(items=10, persons=50, model="4pl", seed=1)
    a, b, c, d = (exam.true_items[name] for name in "abcd")
    expected = irtstan.score(exam.true_items, exam)
    tables = {
        "mirt": {"a1": a, "d": -b, "g": c, "u": 1 - d},
        "logistic": {"a": a, "b": b / a, "c": c, "u": 1 - d},
        "logistic-1.7": {"A": a / 1.7, "B": b / a, "C": c, "U": 1 - d},
    }
    for convention, table in tables.items():
        pd.testing.assert_frame_equal(
            irtstan.score(pd.DataFrame(table), exam, convention=convention), expected, atol=1e-4
        )
    normal = irtstan.score(pd.DataFrame(tables["logistic"]), exam, convention="normal")
    pd.testing.assert_frame_equal(
        normal, irtstan.score(exam.true_items.assign(model="4pno"), exam), atol=1e-4
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda table: table.drop(columns="model"), "its convention"),
        (lambda table: table.drop(index="item3"), "no parameters for these items: item3"),
        (lambda table: table.assign(a=-1.0), "positive slope"),
        (lambda table: table.assign(b="1e999"), "must be a number, but is '1e999'"),
        (lambda table: table.assign(model="2pno"), "column 'c'"),
        (lambda table: table.assign(model="3PL"), "its convention"),
        (lambda table: table.assign(a_sd=0.0), "Score from the fit's folder"),
        (lambda table: table.assign(b=np.nan), "empty parameter"),
        (lambda table: table.assign(c="low"), "must be a number"),
        (lambda table: pd.concat([table, table.assign(b=0.0)]), "different parameters"),
    ],
)
def test_a_bad_parameter_table_is_refused(exam, change, message):
    with pytest.raises(irtstan.InputError, match=message):
        irtstan.score(change(exam.true_items), exam)


def test_a_fault_in_an_unused_row_does_no_harm(exam):
    bank = exam.true_items.copy()
    bank.loc["retired"] = ["3pno", -1.0, np.nan, 0.2]
    pd.testing.assert_frame_equal(irtstan.score(bank, exam), irtstan.score(exam.true_items, exam))


def test_new_people_are_matched_by_item_name(exam, exam_fit):
    frame = exam.to_frame().iloc[:100]
    expected = exam_fit.score(frame)
    pd.testing.assert_frame_equal(
        exam_fit.score(frame.sample(frac=1, axis=1, random_state=1)), expected, atol=1e-4
    )
    blanked = frame.assign(item1=pd.NA, item2=pd.NA)
    pd.testing.assert_frame_equal(
        exam_fit.score(frame.iloc[:, 2:]), exam_fit.score(blanked), atol=0.01
    )
    with pytest.raises(irtstan.InputError, match="stranger"):
        exam_fit.score(frame.rename(columns={"item4": "stranger"}))


def test_scores_carry_the_items_uncertainty():
    exam = irtstan.simulate(items=20, persons=40, model="2pno", seed=1)
    fit = irtstan.fit(exam, model="2pno", sampler="grid", seed=1)
    assert fit.score(exam)["sd"].mean() > 1.1 * irtstan.score(fit.items(), exam)["sd"].mean()


def test_five_thousand_answers_give_a_finite_score():
    exam = irtstan.simulate(items=5000, persons=20, seed=1)
    scores = irtstan.score(exam.true_items, exam)
    assert (np.abs(scores["mean"] - exam.true_abilities.to_numpy()) < 4 * scores["sd"]).all()
    assert scores["sd"].between(0.01, 0.1).all()


def test_plausible_values_are_continuous_draws_from_each_posterior(exam_fit):
    values = exam_fit.plausible_values(40, seed=1).drop(columns="person").to_numpy()
    abilities = exam_fit.abilities()
    z = (values - abilities[["mean"]].to_numpy()) / abilities[["sd"]].to_numpy()
    assert len(np.unique(values)) > 0.99 * values.size
    # Persons share a set's item draw, so the standard errors come from the sets.
    for found, expected in ((z.mean(0), 0), ((z**2).mean(0), 1)):
        assert abs(found.mean() - expected) < 4 * found.std() / np.sqrt(len(found))


def test_the_reporting_scale(exam_fit):
    plain, scaled = exam_fit.abilities(), exam_fit.abilities(scale=(500, 100))
    np.testing.assert_allclose(
        scaled[["mean", "q05", "q95"]], 500 + 100 * plain[["mean", "q05", "q95"]]
    )
    np.testing.assert_allclose(scaled["sd"], 100 * plain["sd"])
    with pytest.raises(irtstan.InputError, match="positive sd"):
        exam_fit.abilities(scale=(500, 0))


def test_rank_shifts():
    first, second = (
        pd.DataFrame({"person": list("pqr"), "mean": x}) for x in ([3, 2, 1], [2, 1, 3])
    )
    shifts = irtstan.rank_shifts(first, second, top=2)
    assert list(shifts["shift"]) == [-1, -1, 2]
    assert list(shifts.query("top_first and top_second")["person"]) == ["p"]


@pytest.mark.parametrize("seed", [None, 1])
def test_plausible_values_drawn_a_person_at_a_time_are_independent(exam, exam_fit, seed):
    y, abilities = exam.to_numpy()[:200], exam_fit.abilities()[:200]

    def drawn(row):
        return exam_fit.plausible_values(1, responses=[row], seed=seed)["pv1"].item()

    z = (np.array([drawn(row) for row in y]) - abilities["mean"]) / abilities["sd"]
    assert abs(z.mean()) < 4 / np.sqrt(200) and abs(z.std() - 1) < 4 / np.sqrt(2 * 200)
    assert drawn(y[0]) == drawn(y[0])


BANK = pd.DataFrame({"a": [1.2, 1.6, 1.0], "b": [-1.0, -0.5, 0.3], "c": 0.2}, list("xyz"))
SHEETS = pd.DataFrame([[1, 1, 0], [1, 0, 0], [1, 1, 1]], columns=list("xyz"))


@pytest.mark.parametrize(
    "table",
    [
        BANK.rename(columns={"c": "Guessing"}),
        BANK.assign(model="3PL"),
        BANK.assign(model=["3pl", "3pl", "3pl"], se_a=0.1, n=500),
    ],
)
def test_another_program_s_table_is_read_by_its_convention(table):
    a, b, c = BANK.to_numpy().T
    posterior = exact_posteriors(SHEETS.to_numpy(), [a, a * b, c, 0 * c], logistic=True)
    found = irtstan.score(table, SHEETS, convention="logistic")
    np.testing.assert_allclose(found["mean"], posterior @ NODES, atol=1e-4)


@pytest.mark.parametrize(
    ("table", "convention", "message"),
    [
        (BANK.rename(columns={"c": "lower"}), "logistic", "column 'lower'"),
        (BANK.assign(chance="20%"), "logistic", "column 'chance'"),
        (BANK.assign(g=0.25), "logistic", "column 'g'"),
        (BANK.set_axis(["a1", "d", "g"], axis=1).assign(a2=0.7), "mirt", "column 'a2'"),
        (BANK.assign(model="3pno"), "normal", "takes no convention"),
        (BANK.assign(model="3pl", a_sd=0.1), "logistic", "takes no convention"),
        (BANK.assign(a=0.012, b=[400, 450, 530]), "logistic", "400 to 530.*reporting scale"),
    ],
)
def test_a_table_that_would_be_misread_is_refused(table, convention, message):
    with pytest.raises(irtstan.InputError, match=message):
        irtstan.score(table, SHEETS, convention=convention)


def test_columns_that_scoring_leaves_out_are_named():
    with pytest.warns(irtstan.IrtstanWarning, match="'topic'.*not used"):
        irtstan.score(BANK.assign(topic="algebra"), SHEETS, convention="logistic")
    with pytest.warns(irtstan.IrtstanWarning, match="remark.*left out"):
        irtstan.score(BANK, SHEETS.assign(remark="late"), convention="logistic")


def test_an_anchored_fit_s_tables_carry_its_group(tmp_path, monkeypatch):
    exam = irtstan.simulate(items=12, persons=3000, model="2pl", seed=1)
    shifted = exam.true_items.assign(b=exam.true_items.eval("b + 1.5 * a"))
    fit = irtstan.fit(exam, model="2pl", sampler="grid", seed=1, anchors=shifted.head(6))
    monkeypatch.chdir(tmp_path)
    fit.save("fit")
    irtstan.write_responses(exam, "y.csv")
    assert run("export fit --out mirt.csv") == 0
    for source in ("fit/items.csv", "mirt.csv --convention mirt"):
        assert run(f"score {source} y.csv --out s.csv") == 0
        # A table lacks the items' uncertainty, which here moves a score by under 0.02.
        np.testing.assert_allclose(pd.read_csv("s.csv")["mean"], fit.abilities()["mean"], atol=0.02)
    assert fit.abilities()["mean"].mean() > 1.3


@pytest.mark.parametrize(
    ("difficulties", "guessing", "answer"),
    [
        (np.linspace(-7, 7, 200), 0.0, 1),
        (np.linspace(-7, 7, 200), 0.0, 0),
        (np.full(200, 8.5), 0.2, 1),  # one mode for lucky guesses, and a higher one far out
    ],
)
def test_an_ability_far_out_is_found(difficulties, guessing, answer):
    y, nodes = np.full((1, 200), answer), np.linspace(-16, 16, 6401)
    names = [f"item{n + 1}" for n in range(200)]
    bank = pd.DataFrame({"item": names, "a": 1.5, "b": difficulties, "c": guessing})
    values = np.broadcast_arrays(1.5, 1.5 * difficulties, guessing, 0)
    posterior = special.softmax(log_joint_on_nodes(y, values, nodes)[0])
    mean = posterior @ nodes
    found = irtstan.score(bank, y, convention="normal").iloc[0]
    assert abs(mean) > 7
    assert found["mean"] == pytest.approx(mean, abs=1e-3)
    assert found["sd"] == pytest.approx(np.sqrt(posterior @ (nodes - mean) ** 2), abs=1e-3)


def test_parameters_on_the_wrong_rows_are_noticed(exam, exam_fit):
    easy, hard = np.array(exam.items)[exam.proportion_correct.argsort()[[-1, 0]]]
    swapped = exam.to_frame().rename(columns={easy: hard, hard: easy})
    for score in (exam_fit.score, lambda y: irtstan.score(exam.true_items, y)):
        with pytest.warns(irtstan.IrtstanWarning, match=f"do not fit the answers.*{hard} "):
            score(swapped)
        with warnings.catch_warnings(action="error"):
            score(exam)
            score(exam.to_frame().head(3))


def test_enem_s_own_scale(exam_fit):
    scaled = exam_fit.abilities(scale="enem:MT")["mean"]
    np.testing.assert_allclose(scaled, 500.020 + 129.646 * exam_fit.abilities()["mean"])
    for wrong in ("enem:XX", "12"):
        with pytest.raises(irtstan.InputError, match="enem:MT"):
            exam_fit.abilities(scale=wrong)
