"""The whole job on the invented department: from its log and roster to a report."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from flowtwin.demo.department import ATTRIBUTES, LEFT, SEEN, TRUTH_COLUMNS, Department
from flowtwin.demo.questions import scenario_files
from flowtwin.logs import LogOptions, read_log, write_csv
from flowtwin.outcomes import OutcomeShares, Settings, fit_outcomes
from flowtwin.output import check_output, output_folder
from flowtwin.policies import LSTM, PFLSTM, Learner
from flowtwin.progress import Progress, silent
from flowtwin.report.files import STUDY_FILES, VALIDATION_FILES, write_study, write_validation_tables
from flowtwin.report.outcome_files import MODEL_FILES, write_model
from flowtwin.report.outcome_study import ScoredStudy
from flowtwin.simulation.execution import Workers
from flowtwin.studies.whatif import Study, run
from flowtwin.twin.fitting import fit, validate
from flowtwin.twin.twin import FILES as TWIN_FILES

DEPARTMENT = Department(turnaround_minutes=2.0, other_turnaround_minutes=1.0)
OPTIONS = LogOptions(attributes=tuple(ATTRIBUTES), seen=(SEEN,), left=(LEFT,))
LABEL = "returned_72h"
SEED = 1


@dataclass(frozen=True)
class Size:
    """How much work the demo does."""

    log_days: int
    learner: Learner
    runs: int
    days: int
    replications: int


FULL = Size(log_days=56, learner=PFLSTM(), runs=10, days=28, replications=10)
TINY = Size(log_days=7, learner=LSTM(rounds=1), runs=1, days=1, replications=1)


def tour(out: str | Path, size: Size = FULL, workers: Workers = Workers(), progress: Progress = silent) -> Study:
    """Fill `out` with the inputs that an analyst would bring, and with all that flowtwin makes of them."""
    questions = {f"scenarios/{file.name}": file for file in scenario_files()}
    models = (*(f"twin/{name}" for name in TWIN_FILES), *(f"returns/{name}" for name in MODEL_FILES))
    check_output(out, ("log.csv", "roster.csv", *questions, *models, *VALIDATION_FILES, *STUDY_FILES), "demo")
    with output_folder(out, "demo") as folder:
        _write_inputs(folder, size.log_days, questions, progress)
        log = read_log(folder / "log.csv", OPTIONS, label=LABEL)
        twin = fit(log, folder / "roster.csv", size.learner, workers=workers, progress=progress)
        twin.save(folder / "twin")
        write_validation_tables(validate(twin, log, runs=size.runs, workers=workers, progress=progress), folder)
        returns = fit_outcomes(log, LABEL, settings=Settings(networks=1), progress=progress)
        with output_folder(folder / "returns", "outcomes") as staging:
            write_model(returns, staging)
        scorer = OutcomeShares.checked(returns, twin.current.workings)
        study = run(
            twin,
            questions.values(),
            days=size.days,
            replications=size.replications,
            scorer=scorer,
            workers=workers,
            progress=progress,
        )
        study = ScoredStudy.of(study, scorer)
        write_study(study, folder)
    return study


def _write_inputs(folder: Path, days: int, questions: dict[str, Path], progress: Progress) -> None:
    progress("Generating a log", 0, 1)
    # Like most real exports, it records completions only.
    write_csv(DEPARTMENT.simulate(days, SEED).drop(columns=TRUTH_COLUMNS), folder / "log.csv")
    write_csv(DEPARTMENT.roster(), folder / "roster.csv")
    (folder / "scenarios").mkdir()
    for name, file in questions.items():
        shutil.copyfile(file, folder / name)
    progress("Generating a log", 1, 1)
