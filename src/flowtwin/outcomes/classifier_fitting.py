"""From a labelled log to a model, with its figures beside those of the baselines."""

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import numpy as np

from flowtwin.arrays import Flags, Floats, Ints
from flowtwin.errors import InputError, check_seed, within
from flowtwin.logs import EventLog, LogOptions
from flowtwin.outcomes import remarks
from flowtwin.outcomes.classifier_trainer import TrainedNetwork, TrainingTask, train
from flowtwin.outcomes.encoding import TraceEncoder
from flowtwin.outcomes.ensemble import ensemble_size, further_members
from flowtwin.outcomes.hyperparameters import Settings, Variant, variant_named
from flowtwin.outcomes.labels import Label, Split, is_balanced
from flowtwin.outcomes.leaks import Leak, find_leaks
from flowtwin.outcomes.metrics import Metrics, measure
from flowtwin.outcomes.outcome_model import Classifier, EnsembleMember, Evaluation, OutcomeModel, OutcomeRecord
from flowtwin.outcomes.small_counts import nameable
from flowtwin.outcomes.timing_correction import TimingCorrection
from flowtwin.outcomes.traces import InputSelection, Traces
from flowtwin.outcomes.words import check_words
from flowtwin.privacy import LEAST_GROUP
from flowtwin.progress import Progress, silent

MOST_MINUTES = 10_080
SEARCH_SHARE = 0.7  # of the minutes, where more networks are to follow
MOST_NUMBERS = 10**9  # in the encoded training events


def fit_outcomes(
    log: EventLog,
    label: str,
    model: str = "b",
    *,
    minutes: float = 0,
    keep_leaks: bool = False,
    holdout: float = 0.2,
    seed: int = 0,
    words: Mapping[str, Sequence[str]] | None = None,
    settings: Settings | None = None,
    split: Split | None = None,
    checkpoint: Path | None = None,
    progress: Progress = silent,
) -> OutcomeModel:
    """Learn `label` from the whole cases of a log that `read_labelled` has read.

    `minutes` bounds the search, which starts from `settings` and resumes from the folder `checkpoint`. `holdout` is
    the share of cases kept for the test, unless a `split` is given. `words` maps activities to a verb and descriptors.
    """
    variant = variant_named(model)
    within("--minutes", minutes, 0, MOST_MINUTES)
    within("--holdout", holdout, 0, 0.5)
    check_seed(seed)
    check_words(words or {}, log.activities, log.source)
    outcome = Label.learn(log, label)
    codes = np.where(log.whole, outcome.codes(log), -1)
    split = split.among(codes, len(outcome.classes)) if split else Split.stratified(codes, holdout, seed)
    split = split.with_enough_cases(log.source)
    inputs, leaks = _select_inputs(log, outcome, codes, split, keep_leaks)
    traces = inputs.traces(log)
    inputs = inputs.knowing_ends(log.select(split.training))
    task = _task(traces, variant, words or {}, codes, split, log.source)
    began = time.monotonic()
    settings = (settings or Settings()).completed(variant)
    search_share = SEARCH_SHARE if ensemble_size(settings, task) > 1 else 1
    search_minutes = minutes * search_share
    best, trials, searched_seconds = _best(task, settings, search_minutes, seed, checkpoint, progress)
    began = min(began, time.monotonic() - searched_seconds)  # A resumed search has used some of the minutes already.
    deadline = began + 60 * minutes if minutes else math.inf
    further = further_members(task, traces, codes, split, best.settings, seed, deadline, progress)
    members = tuple(EnsembleMember(each.weights, each.calibration) for each in (best, *further))
    seconds = time.monotonic() - began
    classifier = _timed(Classifier(model, task.encoder, best.settings, members), traces, codes, split)
    probabilities = _out_of_sample(classifier, traces, split)
    baselines = _baselines(traces, task.encoder, codes, split, seed, progress)

    leak_notes = tuple(remarks.leak_notes(leaks, keep_leaks))
    judged = split.test if split.test.any() else split.validation
    doubts = remarks.doubts(probabilities, baselines, codes, judged, keep_leaks and bool(leaks))
    training = traces.select(split.training)
    held_out = traces.select(split.validation | split.test)
    record = OutcomeRecord(
        version=version("flowtwin"),
        source=Path(log.source).name,
        seed=seed,
        training_cases=int(split.training.sum()),
        activity_shares=_activity_shares(training),
        objective=task.objective,
        trials=trials,
        seconds=seconds,
        leaks=leaks,
        leaks_kept=keep_leaks,
        evaluation=_evaluation(probabilities, codes, split, outcome),
        baselines={name: _evaluation(each, codes, split, outcome) for name, each in baselines.items()},
        warnings=(*(leak_notes if keep_leaks else ()), *doubts, *_shortcomings(trials, split)),
        notes=(
            *(() if keep_leaks else leak_notes),
            *remarks.reading_notes(log),
            *remarks.left_out_notes(log, codes),
            *remarks.rare_notes(task.encoder.unseen(training)),
            *remarks.unseen_notes(task.encoder.unseen(held_out)),
        ),
    )
    return OutcomeModel(
        label=outcome,
        options=_scoring_options(log.options, inputs),
        view=inputs,
        classifier=classifier,
        record=record,
    )


def _select_inputs(
    log: EventLog, label: Label, codes: Ints, split: Split, keep_leaks: bool
) -> tuple[InputSelection, tuple[Leak, ...]]:
    """The activity that defines a label is cut in any case. Leaks are sought in the training cases only."""
    defining = [label.name] if label.is_activity else []
    inputs = InputSelection.of(log).without(activities=defining, attributes=[])
    training = inputs.traces(log).select(split.training)
    leaks = find_leaks(training, codes[split.training], label)
    if keep_leaks:
        return inputs, leaks
    activities = [leak.name for leak in leaks if leak.kind == "activity"]
    attributes = [leak.name for leak in leaks if leak.kind == "attribute"]
    return inputs.without(activities, attributes), leaks


def _task(
    traces: Traces, variant: Variant, words: Mapping[str, Sequence[str]], codes: Ints, split: Split, source: str
) -> TrainingTask:
    training = traces.select(split.training)
    known = codes[split.training]
    if training.steps.empty and training.case_attributes.columns.empty:
        raise InputError(
            f"{source}: nothing is left to learn from, once all that states the label is left out. Name some "
            "--attributes, or see what states it with --keep-leaks."
        )
    encoder = TraceEncoder.learn(nameable(training), variant, words, LEAST_GROUP).stepped(training, known)
    if len(training.steps) * sum(encoder.widths.values()) > MOST_NUMBERS:
        raise InputError(
            f"{source} is too large to train on in memory. Use a shorter log, or fewer --event-attributes."
        )
    return TrainingTask(
        variant=variant,
        encoder=encoder,
        classes=int(known.max()) + 1,
        objective="accuracy" if is_balanced(known) else "weighted_f1",
        training=encoder.encode(training),
        training_codes=known,
        validation=encoder.encode(traces.select(split.validation)),
        validation_codes=codes[split.validation],
    )


def _best(
    task: TrainingTask, settings: Settings, minutes: float, seed: int, checkpoint: Path | None, progress: Progress
) -> tuple[TrainedNetwork, int, float]:
    """The best network, how many trials were finished, and the seconds of search, before any interruption too."""
    if minutes:
        from flowtwin.outcomes.hyperband import search  # optuna is slow to import, and scoring never needs it.

        found = search(task, settings, minutes, seed, Path(checkpoint) if checkpoint else None, progress)
        return found.choice.best, len(found.curves), found.seconds

    def goes_on(epoch: int, value: float) -> bool:
        progress("Learning outcomes", 0, 1, f"epoch {epoch}")
        return True

    progress("Learning outcomes", 0, 1)
    trained = train(task, settings, seed, goes_on)
    progress("Learning outcomes", 1, 1)
    return trained, 1, 0.0


def _timed(classifier: Classifier, traces: Traces, codes: Ints, split: Split) -> Classifier:
    usable = split.training | split.validation
    own = traces.select(usable)
    return replace(classifier, timing=TimingCorrection.learn(own, classifier.probabilities(own), codes[usable]))


def _out_of_sample(classifier: Classifier, traces: Traces, split: Split) -> Floats:
    """The probabilities of the validation and test cases, each by the members that did not learn from it."""
    probabilities = np.full((len(traces), classifier.class_count), np.nan)
    first = replace(classifier, members=classifier.members[:1], timing=None)
    for cases, judge in ((split.validation, first), (split.test, classifier)):
        probabilities[cases] = judge.probabilities(traces.select(cases))
    return probabilities


def _baselines(
    traces: Traces, encoder: TraceEncoder, codes: Ints, split: Split, seed: int, progress: Progress
) -> dict[str, Floats]:
    from flowtwin.outcomes.baselines import gradient_boosting, majority

    progress("Fitting the baselines", 0, 1)
    boosted = gradient_boosting(traces, encoder, codes, split, seed)
    progress("Fitting the baselines", 1, 1)
    return {"majority": majority(codes, split), "gradient_boosting": boosted}


def _evaluation(probabilities: Floats, codes: Ints, split: Split, label: Label) -> Evaluation:
    def metrics_of(cases: Flags) -> Metrics:
        return measure(probabilities[cases], codes[cases], label.classes)

    test = metrics_of(split.test) if split.test.any() else None
    return Evaluation(validation=metrics_of(split.validation), test=test)


def _activity_shares(traces: Traces) -> dict[str, float]:
    cases = traces.steps.groupby("activity", observed=True)["case"].nunique()
    return {str(name): float(count / len(traces)) for name, count in cases.items() if count >= LEAST_GROUP}


def _shortcomings(trials: int, split: Split) -> Iterator[str]:
    if not trials:
        yield "Time ran out before the outcome model had finished training. Give more --minutes, or none."
    if not split.test.any():
        yield "The outcome model has no test cases, and its validation figures flatter it, as it was tuned on them."


def _scoring_options(options: LogOptions, inputs: InputSelection) -> LogOptions:
    """A log to score need not have the columns and activities that the model does not use."""
    seen = options.seen if options.steps else ()  # In a row per visit, it decides which times are steps.
    return replace(options, attributes=inputs.attributes, seen=seen)
