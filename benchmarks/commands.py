"""Time every command and its Python function, on a small and a large invented department.

    python benchmarks/commands.py [--only CASE ...] [--sizes small large] [--out results/commands]

The small log has 4 weeks. The large one has 26, with three times the arrivals and staff. Each timing is one run in a
new process, with one worker and the default options. A command is timed from start to exit. Its function is timed
from reading the inputs to the result, without the first imports and without writing files, so the ratio of the two
shows what the command adds. `demo` is the exception: its function writes the same files.

`demo` takes no input, and `compare` at its defaults is nine fits, so they run at the small size only.
`compare-short` runs at both sizes: two policies, each trained once and replayed three times.

Each timing is appended to timings.csv under --out, and a second run resumes. Inputs and twins are kept there too,
so give another --out after changing the code.
"""

import argparse
import csv
import importlib
import json
import math
import os
import resource
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

import flowtwin
from flowtwin.demo.department import FIRST_DAY, LEFT, SEEN, TRUTH_COLUMNS, Department
from flowtwin.demo.inputs import LABEL, OPTIONS

SEED = 1507
ALONE = flowtwin.Workers(1)
COLUMNS = ("case", "size", "way", "wall_seconds", "processor_seconds")
WAYS = ("command", "function")
BAD_INPUT = 2  # the exit status of a refusal
LOG_FLAGS = ("--seen", SEEN, "--left", LEFT, "--attributes", ",".join(OPTIONS.attributes))
SCENARIOS = {
    "evening.toml": '[[capacity]]\npool = "physicians"\nchange = 1\nhours = "15:00-23:00"\n',
    "busier.toml": "[[arrivals]]\nfactor = 1.08\n",
    "slow_lab.toml": '[[durations]]\nactivity = "Lab Result"\nfactor = 1.3\n',
}
BAD_SCENARIOS = {
    "bad_key.toml": "[[arrivals]]\nfaktor = 1.1\n",
    "bad_pool.toml": '[[capacity]]\npool = "doctors"\nchange = 1\n',
}
# Its rotas and habits are neither the demo's nor those of the tests.
SMALL = Department(
    triage_nurses=(("00:00", 1), ("08:00", 2), ("22:00", 1)),
    physicians=(("00:00", 2), ("07:00", 3), ("11:00", 4), ("19:00", 3)),
    imaging=(("00:00", 1), ("10:00", 2), ("22:00", 1)),
    load=1.05,
    day_to_day_spread=0.08,
    discipline="accumulating",
    minutes_per_level=35.0,
    turnaround_minutes=3.0,
    other_turnaround_minutes=1.5,
    random_turnaround=True,
    hurry=0.1,
    illness_chance=0.03,
    break_minutes=20.0,
    pace_spread=0.06,
    whole_minutes=True,
)


@dataclass(frozen=True)
class Size:
    weeks: int
    scale: int  # the factor on arrivals and on staff

    def department(self):
        def scaled(rota):
            return tuple((start, self.scale * staff) for start, staff in rota)

        return replace(
            SMALL,
            load=self.scale * SMALL.load,
            triage_nurses=scaled(SMALL.triage_nurses),
            physicians=scaled(SMALL.physicians),
            imaging=scaled(SMALL.imaging),
        )


SIZES = {"small": Size(weeks=4, scale=1), "large": Size(weeks=26, scale=3)}


@dataclass(frozen=True)
class Questions:
    """The options that depend on the log: the moment of the forecast, and the target of the roster search."""

    at: str
    target: str


def write_inputs(size, folder):
    """`questions.json` is written last, and so marks the inputs as whole."""
    if (folder / "questions.json").exists():
        return
    folder.mkdir(parents=True, exist_ok=True)
    department = size.department()
    days = 7 * size.weeks
    events = department.simulate(days, SEED).drop(columns=TRUTH_COLUMNS)
    events.to_csv(folder / "log.csv", index=False)
    department.roster().to_csv(folder / "roster.csv", index=False)
    for name, text in (SCENARIOS | BAD_SCENARIOS).items():
        (folder / name).write_text(text)
    observed = flowtwin.kpis(flowtwin.read_log(events, OPTIONS))
    at = FIRST_DAY + pd.Timedelta(days=days - 3, hours=15)
    questions = {"at": str(at), "target": f"tpia_mean<={math.ceil(observed['tpia_mean'])}"}
    (folder / "questions.json").write_text(json.dumps(questions))


# These run in the folder of one size.


def read_log():
    return flowtwin.read_log("log.csv", OPTIONS)


def read_twin():
    return flowtwin.Twin.load("twin")


def inspect():
    log = read_log()
    roster = flowtwin.read_roster("roster.csv", log.activities, log.clock)
    flowtwin.study_staffing(log, roster)
    flowtwin.inspect_log(log)


def compare_briefly():
    policies = [flowtwin.PFLSTM(), flowtwin.LSTM()]
    flowtwin.compare(read_log(), "roster.csv", policies, trainings=1, runs=3, jobs=1)


def fit_outcomes():
    from flowtwin import outcomes

    log = outcomes.read_labelled("log.csv", LABEL, OPTIONS)
    outcomes.fit_outcomes(log, LABEL)


def score_outcomes():
    from flowtwin import outcomes

    model = outcomes.OutcomeModel.load("outcomes")
    outcomes.score_outcomes(model, model.read("log.csv"))


def demo():
    from flowtwin.demo.tour import tour

    shutil.rmtree("demo-function", ignore_errors=True)
    tour("demo-function", workers=ALONE)


def refuse(scenario_file):
    try:
        flowtwin.run(read_twin(), [scenario_file], workers=ALONE)
    except flowtwin.InputError as error:
        if scenario_file in str(error):
            return
        raise
    raise AssertionError(f"{scenario_file} was not refused.")


@dataclass(frozen=True)
class Case:
    """`needs` is the case whose command writes this one's input. `imports` are loaded before its function is timed."""

    arguments: tuple[str, ...]
    function: Callable[[], object]
    out: str | None = "output"
    needs: str | None = None
    imports: tuple[str, ...] = ()
    sizes: tuple[str, ...] = tuple(SIZES)
    status: int = 0


def cases(questions):
    alone = ("--jobs", "1")
    staffed_log = ("log.csv", *LOG_FLAGS, "--roster", "roster.csv")
    briefly = ("--policy", "pf-lstm", "--policy", "lstm", "--trainings", "1", "--runs", "3")
    training = ("flowtwin.policies.neural.trainer",)
    return {
        "inspect": Case(("inspect", *staffed_log), inspect, out=None),
        "fit": Case(
            ("fit", *staffed_log, *alone),
            lambda: flowtwin.fit(read_log(), "roster.csv", workers=ALONE),
            out="twin",
            imports=training,
        ),
        "validate": Case(
            ("validate", "twin", "log.csv", *alone),
            lambda: flowtwin.validate(read_twin(), "log.csv", workers=ALONE),
            needs="fit",
        ),
        "explain": Case(("explain", "twin", *alone), lambda: flowtwin.explain(read_twin(), workers=ALONE), needs="fit"),
        "run": Case(
            ("run", "twin", *SCENARIOS, *alone),
            lambda: flowtwin.run(read_twin(), list(SCENARIOS), workers=ALONE),
            needs="fit",
        ),
        "bad-key": Case(
            ("run", "twin", "bad_key.toml", *alone),
            lambda: refuse("bad_key.toml"),
            needs="fit",
            status=BAD_INPUT,
        ),
        "bad-pool": Case(
            ("run", "twin", "bad_pool.toml", *alone),
            lambda: refuse("bad_pool.toml"),
            needs="fit",
            status=BAD_INPUT,
        ),
        "forecast": Case(
            ("forecast", "twin", "log.csv", "evening.toml", "--at", questions.at, *alone),
            lambda: flowtwin.forecast(read_twin(), "log.csv", ["evening.toml"], at=questions.at, workers=ALONE),
            needs="fit",
        ),
        "staff": Case(
            ("staff", "twin", "--pool", "physicians", "--target", questions.target, *alone),
            lambda: flowtwin.staff(read_twin(), "physicians", [questions.target], workers=ALONE),
            needs="fit",
        ),
        "outcomes-fit": Case(
            ("outcomes", "fit", "log.csv", *LOG_FLAGS, "--label", LABEL),
            fit_outcomes,
            out="outcomes",
            imports=("flowtwin.outcomes",),
        ),
        "outcomes-score": Case(
            ("outcomes", "score", "outcomes", "log.csv"),
            score_outcomes,
            needs="outcomes-fit",
            imports=("flowtwin.outcomes",),
        ),
        "compare-short": Case(("compare", *staffed_log, *briefly, *alone), compare_briefly, imports=training),
        "compare": Case(
            ("compare", *staffed_log, *alone),
            lambda: flowtwin.compare(read_log(), "roster.csv", jobs=1),
            imports=training,
            sizes=("small",),
        ),
        "demo": Case(("demo", *alone), demo, imports=("flowtwin.demo.tour", *training), sizes=("small",)),
    }


def cases_in(folder):
    questions = json.loads((folder / "questions.json").read_text())
    return cases(Questions(**questions))


@dataclass(frozen=True)
class Timing:
    wall_seconds: float
    processor_seconds: float


class Failed(Exception):
    """A process ended otherwise than it should, so its time means nothing."""


def processor_seconds(who):
    usage = resource.getrusage(who)
    return usage.ru_utime + usage.ru_stime


def timed(work, who):
    processor = processor_seconds(who)
    wall = time.perf_counter()
    work()
    return Timing(time.perf_counter() - wall, processor_seconds(who) - processor)


def python(arguments, folder, status=0):
    done = subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode != status:
        raise Failed(f"exit status {done.returncode}\n{done.stderr[-2000:]}")
    return done


def time_command(case, folder):
    arguments = ["-m", "flowtwin", *case.arguments]
    if case.out:
        shutil.rmtree(folder / case.out, ignore_errors=True)  # A checkpoint left in it would be resumed.
        arguments += ["--out", case.out]

    def command():
        done = python(arguments, folder, case.status)
        # A damaged twin or a wrong flag has the same status as a bad scenario.
        if case.status == BAD_INPUT and not any(name in done.stderr for name in BAD_SCENARIOS):
            raise Failed(f"refused for another reason\n{done.stderr[-2000:]}")

    return timed(command, resource.RUSAGE_CHILDREN)


def time_function(name, folder):
    done = python([str(Path(__file__).resolve()), "--call", name], folder)
    return Timing(**json.loads(done.stdout.splitlines()[-1]))


def call(name):
    """The other side of `time_function`."""
    case = cases_in(Path.cwd())[name]
    for module in ("flowtwin.api", *case.imports):
        importlib.import_module(module)
    print(json.dumps(vars(timed(case.function, resource.RUSAGE_SELF))))


class Timings:
    """The CSV file of all that has been timed."""

    def __init__(self, path):
        self.path = path
        if not path.exists():
            self._append(COLUMNS)

    def read(self):
        return pd.read_csv(self.path, index_col=["case", "size", "way"])

    def has(self, name, size, way):
        return (name, size, way) in self.read().index

    def add(self, name, size, way, timing):
        self._append((name, size, way, f"{timing.wall_seconds:.4f}", f"{timing.processor_seconds:.4f}"))
        print(f"{name}, {size}, {way}: {timing.wall_seconds:.2f} s", file=sys.stderr, flush=True)

    def _append(self, row):
        with self.path.open("a", newline="") as file:
            csv.writer(file).writerow(row)


def measure(name, size, way, folder, timings):
    """Time it unless that is done, and first the command that it needs."""
    case = cases_in(folder)[name]
    if size not in case.sizes or timings.has(name, size, way):
        return
    if case.needs:
        measure(case.needs, size, "command", folder, timings)
    timing = time_command(case, folder) if way == "command" else time_function(name, folder)
    timings.add(name, size, way, timing)


def warm_up(out):
    """The first run after an installation compiles the kernels, which no case should pay for."""
    if not (out / "warm-up" / "report.html").exists():
        python(["-m", "flowtwin", "demo", "--tiny", "--jobs", "1", "--out", "warm-up"], out)


def table(timings, names):
    """A row for each case and size. Ratios are of wall seconds."""
    rows = pd.MultiIndex.from_product([names, SIZES], names=["case", "size"])
    wall = timings["wall_seconds"].unstack("way").reindex(index=rows, columns=WAYS)
    processor = timings["processor_seconds"].unstack("way").reindex(index=rows, columns=WAYS)
    growth = wall.div(wall.xs("small", level="size"), level="case")
    growth.loc[rows.get_level_values("size") == "small"] = math.nan
    overhead = pd.DataFrame({"/function": wall["command"] / wall["function"]})
    parts = {"wall s": wall, "processor s": processor, "command": overhead, "large/small": growth}
    shown = pd.concat(parts, axis=1).dropna(how="all").rename_axis(columns=[None, None])
    return shown.to_string(float_format="{:.2f}".format, na_rep="")


def main():
    names = list(cases(Questions(at="", target="")))
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=names, default=names, metavar="CASE", help=", ".join(names))
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument("--out", type=Path, default=Path("results/commands"))
    parser.add_argument("--no-warm-up", action="store_true", help="skip the untimed tiny demo that compiles kernels")
    parser.add_argument("--call", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.call:
        call(args.call)
        return
    # The timed processes start in other folders, and must import the same flowtwin as this one.
    os.environ["PYTHONPATH"] = str(Path(flowtwin.__file__).resolve().parents[1])
    args.out.mkdir(parents=True, exist_ok=True)
    if not args.no_warm_up:
        warm_up(args.out)
    timings = Timings(args.out / "timings.csv")
    failures = []
    for size in args.sizes:
        folder = args.out / size
        write_inputs(SIZES[size], folder)
        for name in args.only:
            try:
                for way in WAYS:
                    measure(name, size, way, folder, timings)
            except Failed as failure:
                print(f"{name}, {size}: {failure}", file=sys.stderr, flush=True)
                failures.append(f"{name} ({size})")
    if len(timings.read()):
        print(table(timings.read(), names))
    if failures:
        sys.exit(f"Failed: {', '.join(failures)}")


if __name__ == "__main__":
    main()
