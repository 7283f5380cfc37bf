"""The sampling design of a survey, and the covariance of weighted totals under it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from irtstan.arrays import Array
from irtstan.data.responses import chunks


@dataclass(frozen=True, eq=False)
class SampleDesign:
    """One independent sample. It has either `replicates`, or `clusters` and `strata`."""

    weights: Array  # (persons,)
    degrees_of_freedom: int
    clusters: Array | None = None  # (persons,): indexes from 0
    strata: Array | None = None  # (clusters,): indexes from 0
    replicates: Array | None = None  # (replicates, persons) of weights
    replicate_factor: float = 1.0  # multiplies the replicates' sum of squared deviations

    @classmethod
    def from_clusters(cls, weights: Array, clusters: Array, strata: Array) -> SampleDesign:
        return cls(weights, len(strata) - int(strata.max()) - 1, clusters, strata)

    @classmethod
    def from_weights(cls, weights: Array) -> SampleDesign:
        """Each person is drawn independently."""
        return cls.from_clusters(weights, np.arange(len(weights)), np.zeros(len(weights), np.intp))

    def estimate_covariance(self, values: sparse.csr_array) -> Array:
        """Return the covariance of the weighted column totals of `values`, (persons, columns).

        Clusters are taken as drawn with replacement within their strata.
        """
        if self.replicates is not None:
            deviations = np.zeros((len(self.replicates), values.shape[1]))
            for rows in chunks(len(self.weights), len(self.replicates)):
                deviations += (self.replicates[:, rows] - self.weights[rows]) @ values[rows]
            return self.replicate_factor * deviations.T @ deviations
        assert self.clusters is not None and self.strata is not None
        counts = np.bincount(self.strata)
        totals = _sum_rows(values, self.clusters, self.weights, len(self.strata))
        stratum_totals = _sum_rows(totals, self.strata, np.ones(len(self.strata)), len(counts))
        squares = totals.T @ (totals * (counts / (counts - 1))[self.strata, None])
        return (squares - stratum_totals.T @ (stratum_totals / (counts - 1)[:, None])).toarray()

    def count_degrees_of_freedom(self, rows: Array) -> int:
        """Return those of the design, or fewer if the persons at `rows` are in fewer clusters."""
        cluster_count = len(rows if self.clusters is None else np.unique(self.clusters[rows]))
        return min(self.degrees_of_freedom, cluster_count - 1)

    def to_arrays(self) -> dict[str, tuple[tuple[str, ...], Any]]:
        """Return each saved array with its dimensions. The keys are part of the saved format."""
        arrays = {
            "weight": (("person",), self.weights),
            "degrees_of_freedom": ((), self.degrees_of_freedom),
            "cluster": (("person",), self.clusters),
            "stratum": (("cluster_index",), self.strata),
            "replicate_weight": (("replicate", "person"), self.replicates),
            "replicate_factor": ((), self.replicate_factor),
        }
        return {name: entry for name, entry in arrays.items() if entry[1] is not None}

    @classmethod
    def from_arrays(cls, saved: dict[str, Array]) -> SampleDesign:
        return cls(
            saved["weight"],
            int(saved["degrees_of_freedom"]),
            saved.get("cluster"),
            saved.get("stratum"),
            saved.get("replicate_weight"),
            float(saved["replicate_factor"]),
        )


def list_sample_rows(samples: Sequence[SampleDesign]) -> list[slice]:
    """Return each sample's persons, where those of all the samples follow one another."""
    stops = np.cumsum([len(sample.weights) for sample in samples]).tolist()
    return [slice(stop - len(x.weights), stop) for x, stop in zip(samples, stops, strict=True)]


def _sum_rows(values: sparse.csr_array, targets: Array, weights: Array, count: int) -> Any:
    indexes = targets, np.arange(len(targets))
    return sparse.csr_array((weights, indexes), shape=(count, len(targets))) @ values
