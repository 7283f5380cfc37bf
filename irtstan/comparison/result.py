"""The result of comparing samplers."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from irtstan.comparison.agreement import References, estimate_table
from irtstan.comparison.criteria import criteria_table, ratio_table, start_table
from irtstan.comparison.ranking import run_table, sampler_table
from irtstan.errors import escape_name


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """`table` has a row a sampler, `replicates` a row a run, and `estimates` their posteriors.

    `starts`, `criteria` and `ratios` are the dissertation's criteria.
    """

    study: dict[str, Any]
    runs: list[dict[str, Any]]
    references: References

    @cached_property
    def table(self) -> pd.DataFrame:
        return sampler_table(self.runs, self.references)

    @cached_property
    def replicates(self) -> pd.DataFrame:
        return run_table(self.runs)

    @cached_property
    def estimates(self) -> pd.DataFrame:
        return estimate_table(self.runs, self.references)

    @property
    def finished_runs(self) -> list[dict[str, Any]]:
        return [run for run in self.runs if not run["out_of_time"]]

    @cached_property
    def starts(self) -> pd.DataFrame:
        return start_table(self.finished_runs)

    @cached_property
    def criteria(self) -> pd.DataFrame:
        return criteria_table(self.finished_runs)

    @cached_property
    def ratios(self) -> pd.DataFrame:
        return ratio_table(self.criteria)

    def headline(self) -> pd.DataFrame:
        """The main columns as text, with "<" before an ESS too small to estimate."""
        table = self.table.iloc[:, :10]
        text = table.astype(object).map(lambda x: "" if pd.isna(x) else _brief(x))
        bounded = self.table["ess_is_bound"], ["min_ess_bulk", "min_ess_per_second"]
        text.loc[bounded] = "< " + text.loc[bounded]
        low, high = (self.table[f"min_ess_per_second_{end}"] for end in ("low", "high"))
        interval = low.map(_brief) + " to " + high.map(_brief)
        text.insert(6, "90% interval", interval.where(low.notna() & ~bounded[0], ""))
        return text

    def __repr__(self) -> str:
        return self.headline().map(escape_name).to_string(index=False)


def _brief(value: Any) -> str:
    if not isinstance(value, float):
        return str(value)
    return f"{value:,.0f}" if value >= 100 else f"{value:.4g}"
