"""Keeps finished replications on disk, so that an interrupted study can go on from them."""

import shutil
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path

import joblib

from flowtwin import storage
from flowtwin.errors import InputError
from flowtwin.simulation.model import Model
from flowtwin.simulation.replication import Replication
from flowtwin.simulation.summary import Summary

FORMAT = 1


@dataclass(frozen=True)
class Checkpoint:
    """A replication's files are named by a digest of everything that decides it, so none can be taken for another."""

    folder: Path
    study: str

    @classmethod
    def open(cls, folder: Path, model: Model, settings: object) -> "Checkpoint":
        folder.mkdir(parents=True, exist_ok=True)
        without_policy = replace(model, policy=None)  # type: ignore[arg-type]
        weights = dict(model.policy.arrays())
        contents = (storage.digest(without_policy), weights, settings, version("flowtwin"))
        return cls(folder, joblib.hash(contents))

    def get(self, replication: Replication, log_path: Path | None) -> Summary | None:
        """Its log is put back at `log_path`, if that is given. One that is missing or cut short is None."""
        with suppress(InputError, FileNotFoundError):
            key = self._key(replication, log_path)
            summary = storage.read(Summary, self.folder, key, FORMAT, "")
            if log_path:
                log_path.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(self.folder / key, log_path)
            return summary
        return None

    def put(self, replication: Replication, summary: Summary, log_path: Path | None) -> None:
        """The summary comes last, so it vouches for the copy of the log."""
        key = self._key(replication, log_path)
        if log_path:
            shutil.copyfile(log_path, self.folder / key)
        storage.write(summary, self.folder, key, FORMAT)

    def _key(self, replication: Replication, log_path: Path | None) -> str:
        chance = (repr(replication.demand), *replication.plans_key)
        conditions = storage.digest(replace(replication.conditions, name=""))  # A new name changes no result.
        return str(joblib.hash((self.study, conditions, chance, log_path and log_path.name)))
