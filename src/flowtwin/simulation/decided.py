"""What the policy decided for the patients of one replication, kept as arrays for a search that runs it many times."""

from dataclasses import dataclass

import numpy as np

from flowtwin.arrays import Floats, Ints


@dataclass(frozen=True)
class Decided:
    """The tasks of the patient with the `i`th of the sorted `keys` are rows `bounds[i]` to `bounds[i + 1]`."""

    keys: Ints
    bounds: Ints
    activity: Ints
    task_key: Ints
    minutes: Floats
    level: Floats

    def has(self, keys: Ints) -> bool:
        return bool(np.isin(keys, self.keys).all())

    def tasks_of(self, keys: Ints) -> tuple[Ints, Ints]:
        """For each task of these patients, its patient's place among them, and its row."""
        known = np.searchsorted(self.keys, keys)
        counts = np.diff(self.bounds)[known]
        patient = np.repeat(np.arange(len(keys)), counts)
        return patient, np.arange(len(patient)) + (self.bounds[known] - np.cumsum(counts) + counts)[patient]
