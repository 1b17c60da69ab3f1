"""Keeps finished replications on disk, so that an interrupted study can go on from them."""

from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import joblib

from flowtwin import storage
from flowtwin.errors import InputError
from flowtwin.simulation.demand import Replication
from flowtwin.simulation.model import Model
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
        contents = (storage.digest(model.workings), dict(model.policy.arrays()), settings, version("flowtwin"))
        return cls(folder, joblib.hash(contents))

    def key(self, replication: Replication) -> str:
        return str(
            joblib.hash(
                (
                    self.study,
                    storage.digest(replication.conditions),
                    repr(replication.demand),
                    replication.seed,
                    replication.number,
                )
            )
        )

    def get(self, replication: Replication) -> Summary | None:
        with suppress(InputError):  # One that is missing or was cut short is simulated again.
            return storage.read(Summary, self.folder, self.key(replication), FORMAT, "")
        return None

    def put(self, replication: Replication, summary: Summary) -> None:
        storage.write(summary, self.folder, self.key(replication), FORMAT)
