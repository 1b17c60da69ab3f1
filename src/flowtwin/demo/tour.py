"""The whole job on the invented department: from its log and roster to a report."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from flowtwin.demo.inputs import DAYS, LABEL, fill_with_inputs, scenario_files
from flowtwin.demo.visit_export import VISIT_OPTIONS
from flowtwin.logs import read_log, write_csv
from flowtwin.outcomes import Settings, fit_outcomes
from flowtwin.output import check_output, output_folder
from flowtwin.policies import LSTM, Learner
from flowtwin.progress import Progress, silent
from flowtwin.report.outcome_files import MODEL_FILES, write_model
from flowtwin.report.result_files import STUDY_FILES, write_study
from flowtwin.simulation.execution import Workers, alongside
from flowtwin.studies.study import Study
from flowtwin.studies.whatif import run
from flowtwin.twin.fitting import fit
from flowtwin.twin.saved.folder import FILES as TWIN_FILES


@dataclass(frozen=True)
class Size:
    """How much work the demo does."""

    log_days: int
    learner: Learner
    days: int
    replications: int


FULL = Size(log_days=DAYS, learner=LSTM(), days=14, replications=8)
WARM_UP_DAYS = 3  # Its stays are of hours.
TINY = Size(log_days=7, learner=LSTM(rounds=1), days=1, replications=1)


def tour(out: str | Path, size: Size = FULL, workers: Workers = Workers(), progress: Progress = silent) -> Study:
    """Fill `out` with the inputs that an analyst would bring, and with all that flowtwin makes of them."""
    scenarios = [f"scenarios/{file.name}" for file in scenario_files()]
    models = [f"twin/{name}" for name in TWIN_FILES]
    models += [f"returns/{name}" for name in MODEL_FILES]
    check_output(out, ("log.csv", "roster.csv", *scenarios, *models, "validation.csv", *STUDY_FILES), "demo")
    with output_folder(out, "demo") as folder:
        progress("Generating a log", 0, 1)
        fill_with_inputs(folder, size.log_days)
        progress("Generating a log", 1, 1)
        log = read_log(folder / "log.csv", VISIT_OPTIONS, label=LABEL)
        with alongside(partial(fit_outcomes, log, LABEL, settings=Settings(networks=1)), workers) as outcome_model:
            twin = fit(log, folder / "roster.csv", size.learner, workers=workers, progress=progress)
            returns = outcome_model()
        twin.save(folder / "twin")
        assert twin.validation
        write_csv(twin.validation.table, folder / "validation.csv")
        with output_folder(folder / "returns", "outcomes") as staging:
            write_model(returns, staging)
        study = run(
            twin,
            [folder / name for name in scenarios],
            days=size.days,
            warm_up_days=WARM_UP_DAYS,
            replications=size.replications,
            outcomes=returns,
            workers=workers,
            progress=progress,
        )
        write_study(study, folder)
    return study
