"""An explanation in sentences, which its page and the terminal both show."""

from collections.abc import Iterator
from itertools import groupby

from flowtwin.errors import listing
from flowtwin.report.answers import Estimates, is_clear
from flowtwin.report.explanation_tables import UNKNOWN_COST, lever_cost, lever_name, stay_format, waiting_for
from flowtwin.simulation.stay_minutes import BY_STEP, SHARE, WAITING, WORKING
from flowtwin.simulation.summary import COST
from flowtwin.studies.explanation import Explanation
from flowtwin.studies.scenario_result import ScenarioResult
from flowtwin.week import format_hours

ALSO_LIMITS = 0.4  # A pool whose queue costs this share of the first's is named beside it.
NOTABLE_BOARDERS = 0.1  # of the use of the beds


def explanation_lines(explanation: Explanation) -> list[str]:
    """The limit, where the minutes go, and the best levers."""
    parts = (_limit_sentences(explanation), _minutes_sentences(explanation), _lever_sentences(explanation))
    return [line for sentences in parts if (line := " ".join(sentences))]


def _limit_sentences(explanation: Explanation) -> Iterator[str]:
    if not explanation.study.twin.roster:
        yield "With no roster, this twin cannot name a limit, or tell most waiting from work. Fit it with --roster."
        return
    stay = stay_format(explanation)
    limits = explanation.limiting_pools()
    if not limits:
        yield "No pool of the roster is the limit: with no queue for any one of them, stays would be much the same."
        return
    first, *others = limits
    if explanation.limit_at() is None:
        yield f'The runs are too few to name the limit, though "{first.pool}" leads. Raise --replications.'
        return
    gain = f"{stay.spoken(-first.change.mean)} shorter"
    if first.change.low < first.change.high:
        gain += f" (95% interval {stay.span(-first.change.high, -first.change.low)})"
    rivals = [each for each in others if each.change.mean < ALSO_LIMITS * first.change.mean]
    kind = ("main " if rivals else "") + ("" if is_clear(first.change) else "likely ")
    yield f'The {kind}limit is "{first.pool}": with no queue there, a stay would be {gain}.'
    if rivals:
        gains = " and ".join(f'"{each.pool}" ({stay.spoken(-each.change.mean)})' for each in rivals[:2])
        yield f"Next {'comes' if len(rivals) == 1 else 'come'} {gains}."
    if explanation.study.scenarios[0].overloaded:
        yield "The department is overloaded, so these figures depend on how many days are simulated."


def _minutes_sentences(explanation: Explanation) -> Iterator[str]:
    stay = stay_format(explanation)
    steps = explanation.causes(BY_STEP)
    total = steps.drop(columns=["attribute", "value", SHARE]).sum()
    whole = total[WAITING] + total[WORKING]
    if not explanation.study.twin.roster:
        minutes = (steps[WAITING] + steps[WORKING]).set_axis(steps["value"])
        yield f'Of a mean stay of {stay.spoken(whole)}, "{minutes.idxmax()}" takes most: {stay.figure(minutes.max())}.'
        return
    waits = total.drop([WAITING, WORKING]).nlargest(3)
    named = [
        f"{stay.figure(minutes)} {waiting_for(cause)}" for cause, minutes in waits.items() if minutes > 0.01 * whole
    ]
    parts = f", above all {', '.join(named)}" if named else ""
    yield f"Of a mean stay of {stay.spoken(whole)}, {stay.figure(total[WAITING])} are waiting{parts}."
    for pool, share in explanation.boarders.items():
        if share > NOTABLE_BOARDERS:
            yield f'Waiting for a ward is {share:.0%} of the use of "{pool}".'
    hours = explanation.by_hour
    queued = hours.filter(like=f"{WAITING}[").sum(axis=1)
    hour = int(hours["hour"][queued.idxmax()])
    if limit := explanation.limit_at(hour):
        yield (
            f"Queues are longest, {stay.spoken(queued.max())}, for those who come in the hour {format_hours([hour])}, "
            f'when the limit is "{limit}".'
        )


def _lever_sentences(explanation: Explanation) -> Iterator[str]:
    """Of those that clearly help: the best, the best pool if that is another, and the pool that pays best."""
    estimates = Estimates(explanation.study)
    stay = stay_format(explanation)
    gaining = [result for result in explanation.ranked_levers if estimates.change(result, "los_mean").high < 0]
    pools = [result for result in gaining if result.scenario.capacity]
    priced = [result for result in pools if lever_cost(estimates, result) != UNKNOWN_COST]

    def gain(result: ScenarioResult) -> float:
        return -estimates.change(result, "los_mean").mean

    by_price = sorted(priced, key=lambda result: estimates.change(result, COST).mean / gain(result))
    named: list[str] = []
    best = "The best lever" if gaining and gaining[0] is explanation.ranked_levers[0] else "The best clear lever"
    cheapest = by_price if len(priced) == len(pools) else []
    for opening, ranked in {
        best: gaining,
        "The best change of staff or beds": pools,
        "Best for its cost": cheapest,
    }.items():
        if ranked and (name := lever_name(explanation, ranked[0])) not in named:
            named.append(name)
            cost = lever_cost(estimates, ranked[0])
            price = "" if cost == UNKNOWN_COST else f", and costs {cost.removeprefix('+')} a week"
            yield f"{opening}: {name} takes {stay.spoken(gain(ranked[0]))} off the stay{price}."


def limit_hours(explanation: Explanation) -> Iterator[str]:
    """For each pool that is ever the limit, the hours of arrival at which it is."""
    limits = list(map(explanation.limit_at, range(24)))
    spans: dict[str, list[str]] = {}
    for pool, run in groupby(range(24), key=limits.__getitem__):
        if pool:
            spans.setdefault(pool, []).append(format_hours(list(run)))
    return (f"{pool}: {', '.join(own)}" for pool, own in spans.items())


def explanation_notes(explanation: Explanation) -> list[str]:
    untried = explanation.untried_steps
    notes = [f"The briefest steps were not tried as levers: {listing(untried, 10)}."] * bool(untried)
    if starts := explanation.study.twin.options.starts:
        notes.append(
            f"The work of {listing(starts)} begins at its stamp, so its minutes count in the step that follows. Its "
            "lever shortens that work."
        )
    return [*notes, *explanation.study.notes]
