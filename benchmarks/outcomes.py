"""Measure the outcome classifiers on the data of their paper, and on a department with a known rule.

    python benchmarks/outcomes.py FOLDER PART [--minutes N] [--models b,d]

FOLDER holds `patients_wang` and `bpic12_wang`, as published by Fang Wang, Paolo Ceravolo and Ernesto Damiani (the
second from Boudewijn van Dongen's BPI Challenge 2012), and `sepsis`, by Felix Mannhardt.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score
from sklearn.model_selection import train_test_split

import flowtwin
from flowtwin.demo import scenario_files
from flowtwin.demo.department import SEEN, TRUTH_COLUMNS, return_chance
from flowtwin.demo.inputs import DEPARTMENT, OPTIONS
from flowtwin.outcomes import Settings, Split, fit_outcomes, read_labelled
from flowtwin.outcomes.shares import OutcomeShares

PAPER_SEED = 42


def patients(folder):
    """The authors' inputs, with their marks for missing values read as such."""
    events, cases = (
        pd.read_csv(folder / f"patients_wang/{name}_Feature_pro.csv.gz", na_values=["<NO_DESC>", -1])
        for name in ("Event", "Sequence")
    )
    events["start"] = pd.to_datetime(events.pop("Start Timestamp"))
    events["end"] = events["start"] + pd.to_timedelta(events["duration"], unit="s")
    named = events.drop_duplicates("Activity")[["Activity", "Activity_verb", "Activity_Dec"]]
    words = {name: [word for word in parts if pd.notna(word)] for name, *parts in named.itertuples(index=False)}
    attributes = ("plan", "age", "coverage_numeric", "length_of_stay")
    options = flowtwin.LogOptions(activity="Activity", start="start", time="end", attributes=attributes)
    described = ("Resource", "outcome", "stopcode", "net_promotor_score", "creditscore", "rate_charged")
    return read_labelled(events, "result", options, cases, described), words, cases.set_index("Case ID")["result"]


def paper_split(log, labels):
    """80/20 by label, drawn over the cases in the order of the authors' file, with no test cases."""
    held = train_test_split(list(labels.index.astype(str)), test_size=0.2, stratify=labels, random_state=PAPER_SEED)[1]
    validation = log.cases["id"].isin(held).to_numpy()
    return Split(~validation, validation, np.zeros_like(validation))


def with_test(split, log, seed):
    """A fifth of all cases, from outside the paper's validation cases, which have guided the default settings."""
    rest = np.flatnonzero(split.training)
    held = train_test_split(rest, test_size=0.25, stratify=log.cases["label"][rest], random_state=seed)[1]
    test = np.isin(np.arange(len(log.cases)), held)
    return Split(split.training & ~test, split.validation, test)


def fitted(log, label, model, **options):
    began = time.process_time()
    record = fit_outcomes(log, label, model, **options).record
    row = {"model": model, "metric": record.objective, "trials": record.trials, "cpu_s": time.process_time() - began}
    for name, result in {"lstm": record.evaluation, **record.baselines}.items():
        row[name] = getattr(result.quoted[0], record.objective)
    row["validation"] = getattr(record.evaluation.validation, record.objective)
    row["auc"] = np.mean([each.auc for each in record.evaluation.quoted[0].classes.values()])
    return row | {"leaks": ",".join(leak.name for leak in record.leaks)}


def paper(folder, models, minutes):
    log, words, labels = patients(folder)
    for model in models or ("b", "d", "dc", "t"):
        # With no test cases, only the first network is judged.
        options = {"minutes": minutes, "words": words, "settings": Settings(networks=1)}
        yield fitted(log, "result", model, split=paper_split(log, labels), **options)


def splits(folder, models, minutes):
    log, words, labels = patients(folder)
    parts = [with_test(paper_split(log, labels), log, seed) for seed in range(5)]
    for model in models or ("b", "d", "dc", "t"):
        rows = [fitted(log, "result", model, minutes=minutes, words=words, split=part) for part in parts]
        each = " ".join(f"{row['lstm']:.4f}" for row in rows)
        yield {"model": model, **pd.DataFrame(rows).mean(numeric_only=True), "each": each}


def ceiling(folder, models, minutes):
    """The weighted F1 of knowing the commonest label of each kind of case, test cases included.

    A kind is a route, with its verdict and stop code, and whether its credit score is above 300.
    """
    log, _, labels = patients(folder)
    truth = log.cases["label"].astype(str)
    split = paper_split(log, labels)
    events = log.events
    text = events.sort_values(["case", "start"])[["case", "activity", "outcome", "stopcode"]].astype(object).fillna("")
    kind = [text.groupby("case")[name].agg("|".join) for name in ("activity", "outcome", "stopcode")]
    kind.append(events.groupby("case")["creditscore"].max() > 300)
    best = truth.groupby(kind).transform(lambda own: own.mode()[0])
    parts = [split.validation, *(with_test(split, log, seed).test for seed in range(5))]
    scores = [f1_score(truth[part], best[part], average="weighted") for part in parts]
    yield {"validation": scores[0], "tests": np.mean(scores[1:])}


def loan_logs(folder):
    own = flowtwin.LogOptions(start="StartTime", resource="StartRes", attributes=("case:AMOUNT_REQ",))
    yield "O", read_labelled(folder / "bpic12_wang/BPI12of_Combin_Feature.csv.gz", "result", own, None, ["StartRes"])
    other = flowtwin.LogOptions(case="sequence", activity="event", time="time", resource="ec1", attributes=("sn1",))
    for name, file in (("A", "BPI12A_blc"), ("full", "BPI12_blc")):
        yield name, read_labelled(folder / f"bpic12_wang/{file}.csv.gz", "result", other, None, ["ec1"])


def loans(folder, models, minutes):
    for name, log in loan_logs(folder):
        for model in models or ("m-b", "f-b", "f-d"):
            for keep in (True, False):
                row = fitted(
                    log,
                    "result",
                    model,
                    minutes=minutes,
                    keep_leaks=keep,
                    seed=PAPER_SEED,
                    settings=Settings(networks=1),
                )
                yield {"log": name, "leaks_kept": keep, **row}


def sepsis(folder, models, minutes):
    options = flowtwin.LogOptions(attributes=("Age",))
    log = read_labelled(
        folder / "sepsis/sepsis.csv.gz", "Return ER", options, None, ["CRP", "Leucocytes", "LacticAcid"]
    )
    for model in models or ("b",):
        yield fitted(log, "Return ER", model, minutes=minutes)


def ruled_share(events):
    """The share of returns that the department's own rule expects."""
    arrived, seen = (events[events["activity"] == name].set_index("case_id")["start"] for name in ("Arrival", SEEN))
    return return_chance((seen.reindex(arrived.index) - arrived).dt.total_seconds() / 60).mean()


def department(folder, models, minutes):
    """Models of three logs of eight weeks each score the true department, so the errors are theirs and no twin's."""

    def read(events):
        return read_labelled(events.drop(columns=TRUTH_COLUMNS), "returned_72h", OPTIONS)

    questions = {"baseline": None} | {file.stem: flowtwin.read_scenario(file) for file in scenario_files()}
    runs = {name: DEPARTMENT.simulate(56, 100, question) for name, question in questions.items()}
    logs = {name: read(events) for name, events in runs.items()}
    shares = {"rule": {name: ruled_share(events) for name, events in runs.items()}}
    for seed in (1, 2, 3):
        log = read(DEPARTMENT.simulate(56, seed))
        for model in models or ("b",):
            scorer = OutcomeShares(fit_outcomes(log, "returned_72h", model, minutes=minutes))
            shares[f"{model}, log {seed}"] = {
                n: scorer(each)["outcome_share[returned_72h = 1]"] for n, each in logs.items()
            }
    for source, found in shares.items():
        changes = {name: share - found["baseline"] for name, share in found.items()}
        yield {"from": source, **changes, "baseline": found["baseline"]}


def main():
    parts = {part.__name__: part for part in (paper, splits, ceiling, loans, sepsis, department)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--minutes", type=float, default=0)
    parser.add_argument("--models", type=lambda text: text.split(","))
    given = parser.parse_args()
    for row in parts[given.part](given.folder, given.models, given.minutes):
        print(*(f"{k}={v:.4f}" if isinstance(v, float) else f"{k}={v}" for k, v in row.items()), flush=True)


if __name__ == "__main__":
    main()
