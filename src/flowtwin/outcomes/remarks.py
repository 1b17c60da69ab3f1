"""What an analyst must be told about a model and the cases that it was given."""

from collections.abc import Iterator, Mapping, Sequence

from flowtwin.arrays import Flags, Floats, Ints
from flowtwin.errors import listing
from flowtwin.logs import EventLog
from flowtwin.outcomes.leaks import Leak
from flowtwin.outcomes.metrics import clearly_lower, losses
from flowtwin.privacy import LEAST_GROUP

SUSPICIOUS_ERROR = 0.02  # as a share of the majority's log loss


def reading_notes(log: EventLog) -> Iterator[str]:
    yield from (note.shareable for note in log.reading.notes)
    if len(log.set_aside):
        yield f"Rows set aside: {len(log.set_aside):,}. The inspect command lists them."
    if partial := int((~log.whole).sum()):
        yield f"Cases left out because the log does not hold them from arrival to end: {partial:,}."


def left_out_notes(log: EventLog, codes: Ints) -> Iterator[str]:
    if unlabelled := int((log.whole & (codes < 0)).sum()):
        yield f"Cases left out because they have no label: {unlabelled:,}."
    if not log.options.start and log.events["start"].notna().any():
        yield "Start times are not read, so that a twin can supply the same inputs. Name them with --start to use them."


def leak_notes(leaks: Sequence[Leak], kept: bool) -> Iterator[str]:
    for leak in leaks:
        left_out = "It is left out" + (", with all that follows it" if leak.kind == "activity" else "")
        fate = "It is kept, so the model reads the outcome and does not predict it" if kept else left_out
        yield f'The {leak.kind} "{leak.name}" gives away the outcome "{leak.states}". {fate}.'


def unseen_notes(unseen: Mapping[str, Mapping[str, int]]) -> Iterator[str]:
    for name, counts in unseen.items():
        what = "Activities" if name == "activity" else f'Values of "{name}"'
        fate = "keep their times and any known words" if name == "activity" else "count as missing"
        total = sum(counts.values())
        many = f"{total:,}" if total >= LEAST_GROUP else f"fewer than {LEAST_GROUP}"
        yield f"{what} that the model does not know, which {fate}: {listing(counts)} ({many} in all)."


def rare_notes(unseen_in_training: Mapping[str, Mapping[str, int]]) -> Iterator[str]:
    if unseen_in_training:
        yield (
            f"Values of {listing(unseen_in_training)} that fewer than {LEAST_GROUP} training cases have are pooled "
            "with the unknown ones, so that no patient stands out."
        )


def doubts(own: Floats, baselines: Mapping[str, Floats], codes: Ints, judged: Flags, leaks_kept: bool) -> Iterator[str]:
    """From the probabilities of the model and of the baselines, on the `judged` cases."""
    truth = codes[judged]
    model_losses = losses(own[judged], truth)
    majority_losses = losses(baselines["majority"][judged], truth)
    boosting_losses = losses(baselines["gradient_boosting"][judged], truth)
    if not clearly_lower(model_losses, majority_losses):
        yield (
            "The outcome model is not clearly better than giving every case the same probabilities, so its scores "
            "and their changes may mean nothing."
        )
    if clearly_lower(boosting_losses, model_losses):
        yield "Gradient boosting gives clearly better probabilities than this model. Try another --model, or --minutes."
    if model_losses.mean() < SUSPICIOUS_ERROR * majority_losses.mean() and not leaks_kept:
        yield "The model is almost never wrong. Check that no input, or combination of inputs, records the outcome."
