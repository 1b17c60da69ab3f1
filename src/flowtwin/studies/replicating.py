"""Runs the replications of a study, and keeps of each only what is asked for."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from flowtwin.logs import EventLog, write_log
from flowtwin.progress import Progress
from flowtwin.scenarios import Conditions
from flowtwin.simulation.demand import Demand
from flowtwin.simulation.execution import Workers, execute
from flowtwin.simulation.model import Model
from flowtwin.simulation.replication import Replication
from flowtwin.simulation.scorecard import Scorecard
from flowtwin.simulation.simulated import Simulated
from flowtwin.simulation.summary import Summary, summarise
from flowtwin.studies.checkpoint import Checkpoint
from flowtwin.studies.design import Run

Scorer = Callable[[EventLog], dict[str, float]]

MOST_STEM_BYTES = 120  # File systems allow 255 for a name, and some only 143.
NOT_IN_FILE_NAMES = re.compile(r'[\\/:*?"<>|\x00-\x1f\x7f-\x9f\ud800-\udfff]')


@dataclass(frozen=True)
class Outputs:
    """What to keep of each replication."""

    scorecard: Scorecard
    scorers: tuple[Scorer, ...] = ()
    logs_folder: Path | None = None
    log_format: str = "csv.gz"

    def keep(self, model: Model, result: Simulated) -> tuple[Summary, EventLog | None]:
        summary = summarise(result, model, self.scorecard)
        for scorer in self.scorers:
            kpis = summary.profile.kpis | scorer(result.log)
            summary = replace(summary, profile=replace(summary.profile, kpis=kpis))
        # A copy holds the tables alone, without the arrays that the log has cached.
        is_saved = self.logs_folder and result.replication.variant is None and result.scored.any()
        return summary, replace(result.log) if is_saved else None

    def log_path(self, stem: str, replication: Replication) -> Path | None:
        name = f"{stem}-{replication.number + 1:03}.{self.log_format}"
        return self.logs_folder / name if self.logs_folder and replication.variant is None else None


def file_stems(scenario_names: Iterable[str]) -> list[str]:
    """A name for each that any file system takes, and tells from the others. A repeat gets `~2`, `~3` and so on."""
    stems: dict[str, str] = {}
    for name in scenario_names:
        short = NOT_IN_FILE_NAMES.sub("_", name).encode()[:MOST_STEM_BYTES].decode(errors="ignore")
        stem = short
        repeat = 1
        while (key := unicodedata.normalize("NFKC", stem).casefold()) in stems:
            repeat += 1
            stem = f"{short}~{repeat}"
        stems[key] = stem
    return list(stems.values())


def simulate_all(
    model: Model,
    conditions: Sequence[Conditions],
    demand: Demand,
    seed: int,
    runs: Sequence[Run],
    outputs: Outputs,
    workers: Workers,
    progress: Progress,
    checkpoint: Checkpoint | None = None,
) -> list[list[Summary]]:
    """The summaries of each of the conditions, in the order of the `runs`."""
    count = len(runs)
    every = [Replication(each, demand, seed, run.number, variant=run.variant) for each in conditions for run in runs]
    stems = file_stems(each.name for each in conditions)
    log_paths = [outputs.log_path(stems[at // count], each) for at, each in enumerate(every)]
    saved = map(checkpoint.get, every, log_paths) if checkpoint else ()
    done = {at: summary for at, summary in enumerate(saved) if summary}
    due = [at for at in range(len(every)) if at not in done]
    progress("Simulating", len(done), len(every), f"resumed after {len(done)}" if done else "")

    reached = 0.0

    def report(under_way: float = 0.0) -> None:
        nonlocal reached
        reached = max(reached, len(done) + under_way)  # A batch is all but done before any of it is finished.
        progress("Simulating", reached, len(every))

    keep = partial(outputs.keep, model)
    for at, (summary, log) in execute(model, [every[at] for at in due], keep, workers, report):
        replication = every[due[at]]
        done[due[at]] = summary
        path = log_paths[due[at]] if log else None
        if log and path:
            path.parent.mkdir(parents=True, exist_ok=True)
            write_log(log, path)
        if checkpoint:
            checkpoint.put(replication, summary, path)
        report()
    return [[done[scenario * count + at] for at in range(count)] for scenario in range(len(conditions))]
