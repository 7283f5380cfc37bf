"""Equal raw scores tie wherever the raw score is sufficient, and only there."""

import numpy as np
import pandas as pd
import pytest

import irtstan


def count_distinct(values, *keys):
    return pd.Series(np.asarray(values)).groupby(list(keys)).nunique()


@pytest.mark.parametrize("method", ["eap", "wle"])
@pytest.mark.parametrize("model", ["rasch", "pcm"])
def test_equal_raw_scores_on_same_items_get_equal_scores(model, method):
    exam = irtstan.simulate(items=20, persons=600, model=model, seed=1)
    frame, booklet = exam.to_frame(), np.arange(600) % 2
    frame.iloc[booklet == 0, :5], frame.iloc[booklet == 1, -5:] = pd.NA, pd.NA
    raw_scores = frame.sum(axis=1).to_numpy(int)
    scores = irtstan.score(exam.true_items, frame, method=method)
    for column in ("mean", "sd", "q05", "q95"):
        assert count_distinct(scores[column], booklet, raw_scores).max() == 1
    assert count_distinct(scores["mean"], raw_scores).max() == 2
    ranks = irtstan.rank_shifts(scores, scores)["rank_first"]
    assert count_distinct(ranks, booklet, raw_scores).max() == 1


@pytest.mark.parametrize("model", ["2pno", "3pl", "graded"])
def test_equal_slopes_alone_do_not_merge_patterns(model):
    exam = irtstan.simulate(items=10, persons=300, model=model, seed=1)
    means = irtstan.score(exam.true_items.assign(a=1.0), exam)["mean"]
    assert means.groupby(exam.scores).agg(np.ptp).max() > 0.01


@pytest.mark.slow
def test_rasch_fit_gives_equal_raw_scores_one_rank_and_interval():
    exam = irtstan.simulate(items=20, persons=500, model="rasch", seed=1)
    ranks = irtstan.fit(exam, model="rasch", sampler="grid", seed=1, draws=200).ranks()
    np.testing.assert_array_equal(ranks["rank"], pd.Series(-exam.scores).rank(method="min"))
    assert (ranks.groupby(exam.scores)[["q05", "q95"]].nunique() == 1).all(axis=None)
