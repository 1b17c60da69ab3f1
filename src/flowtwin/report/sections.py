"""The sections about a twin and what it was run for, which any page can use. One with nothing to show is empty."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from flowtwin.clock import DAY, as_times
from flowtwin.logs.inspection import option_arguments
from flowtwin.privacy import LEAST_GROUP
from flowtwin.report.answers import seen_moment
from flowtwin.report.leads import shortened
from flowtwin.report.measures import KpiFormats, counted
from flowtwin.report.page import Banner, Block, Bullets, Facts, Grid, Section, SmallPrint, drawn
from flowtwin.report.plots import plot_by_class, plot_by_hour, plot_distribution, plot_drift, profiles_of
from flowtwin.report.process_map import plot_process_map
from flowtwin.report.provenance import versions
from flowtwin.report.result_tables import Table, class_table, drift_table, error_table, pools_table
from flowtwin.report.routes import main_routes, pruning_note
from flowtwin.report.trust import reasons
from flowtwin.shell import command_line
from flowtwin.simulation.profile import Profile
from flowtwin.staffing.roster_file import roster_frame
from flowtwin.studies.study import Study
from flowtwin.twin.twin import Twin
from flowtwin.twin.validation import Validation
from flowtwin.twin.verdict import verdict

WHAT_VALIDATION_SHOWS = (
    "The twin was given the real arrivals of a period that it had not learned from, and simulated the rest. A good "
    "match shows that it reproduces the department as it is. It cannot prove that the effect of a change is right."
)
POOLED_TIMES = (
    f"An hour in which fewer than {LEAST_GROUP} cases arrived is pooled with its neighbours. So are the {LEAST_GROUP} "
    "shortest times, and the longest."
)
ROUTES = (
    "A box has a step's mean time, waiting included, and is darker the more of the stay it takes. An arrow has how "
    f"often 100 cases go that way. An observed route that fewer than {LEAST_GROUP} cases took counts as 0."
)


def origin(study: Study) -> str:
    """What a study's figures rest on."""
    record = study.twin.record
    source = f"{record.cases:,} cases of {shortened(record.source, 60)}, until {_last_month(study.twin)}"
    return f"A digital twin of {source}, run for {_simulated(study)}."


def study_facts(study: Study) -> dict[str, str]:
    warm_up = f"after a warm-up of {counted(study.design.warm_up_days, 'day')}"
    begun = "from the state of that moment" if study.happened else warm_up
    return {
        "Simulated": f"{_simulated(study)}, {begun}: {study.events:,} events",
        "Seed of the simulation": str(study.design.seed),
    }


def _simulated(study: Study) -> str:
    design = study.design
    if happened := study.happened:
        return f"{counted(design.replications, 'replay')} of the visits in {happened.source} that began {happened}"
    return f"{counted(design.replications, 'replication')} of {counted(design.days, 'day')}"


def _last_month(twin: Twin) -> str:
    return f"{as_times(np.array([twin.record.learned_until - DAY]))[0]:%B %Y}"


def trust_banner(validation: Validation | None) -> Banner:
    judged = verdict(validation)
    return Banner(judged.headline, warning=judged.level != "close")


def trust_section(validation: Validation | None) -> Section:
    blocks: list[Block] = [trust_banner(validation), Bullets(reasons(validation))]
    return Section("How far the twin can be trusted", [*blocks, WHAT_VALIDATION_SHOWS] if validation else blocks)


def match_section(validation: Validation | None) -> Section:
    """The error table, the distributions, and the day's rhythm."""
    title = "The twin against held-out cases"
    if validation is None:
        return Section(title, ())
    return Section(title, (error_table(validation), *match_plots(validation)))


def match_plots(validation: Validation) -> list[Block]:
    plots = [drawn(plot_distribution, validation, duration) for duration in validation.observed.quantiles]
    plots += [drawn(plot_by_hour, validation, measure) for measure in sorted(validation.observed.by_hour)]
    return [Grid(plots), SmallPrint(POOLED_TIMES)]


def drift_section(validation: Validation) -> Section:
    title = "Week by week"
    if validation.drift is None or (weekly := validation.drift.table).empty:
        return Section(title, ())
    plots = [drawn(plot_drift, validation, kpi) for kpi in weekly["kpi"].unique()]
    verdict = Banner(validation.drift.verdict, warning=bool(validation.drift.stale or validation.drift.one_sided))
    table = drift_table(weekly, KpiFormats(validation.observed.kpis))
    return Section(title, (verdict, Grid(plots), table))


def classes_section(validation: Validation | None) -> Section:
    blocks: list[Block] = []
    if validation:
        measures = KpiFormats(validation.observed.kpis)
        profiles = profiles_of(validation)
        for attribute in profiles["Observed"].classes:
            kpis = [f"{duration}_mean" for duration in validation.observed.quantiles]
            blocks.append(Grid([drawn(plot_by_class, validation, attribute, kpi) for kpi in kpis]))
            blocks.append(class_table(profiles, attribute, measures))
    return Section("Held-out cases by attribute", blocks)


def maps_section(profiles: Mapping[str, Profile]) -> Section:
    """The process map of one profile, or those of two side by side."""
    every = list(profiles.values())
    routes = main_routes(every)
    maps = []
    for (name, profile), beside in zip(profiles.items(), reversed(every), strict=True):
        plot = drawn(plot_process_map, profile, beside)
        maps.append(
            replace(plot, description=f"Process map: {name}", title=name, caption=pruning_note(profile, routes))
        )
    return Section("Routes through the process", (Grid(maps), SmallPrint(ROUTES)))


def pools_section(twin: Twin | None) -> Section:
    title = "What was learned of the staff and beds"
    if twin is None or twin.roster is None:
        return Section(title, ())
    pools = twin.record.pools
    week = roster_frame(twin.roster)
    blocks: list[Block] = [pools_table(pools, twin.roster)]
    for pool in pools.values():
        blocks += [
            Banner(f"The log contradicts the roster for {found}.", warning=True) for found in pool.contradictions
        ]
    rows = []
    week = week.reindex(columns=week.columns.union(["where", "held_until"]), fill_value="")
    for (pool_name, where), shifts in week.groupby(["pool", "where"], sort=False):
        by_days = shifts.groupby("days", sort=False) if "days" in shifts else [("Every day", shifts)]
        for days, of_days in by_days:
            levels = zip(of_days["from"], of_days["servers"], strict=True)
            staff = ", ".join(f"{servers} from {start}" for start, servers in levels)
            activities = of_days["activities"].iloc[0].replace("|", ", ")
            if held_until := of_days["held_until"].iloc[0]:
                activities += f", kept until {held_until.replace('|', ' or ')}"
            rows.append((f"{pool_name}, for {where}" if where else pool_name, activities, days, staff))
    blocks.append(Table(("Pool", "Activities", "Days", "On duty"), rows, text_columns=4, title="The usual roster"))
    return Section(title, blocks)


def notes_section(notes: Iterable[str]) -> Section:
    lines = list(notes)
    return Section("Notes on the log and the fit", [Bullets(lines)] if lines else ())


def inputs_section(twin: Twin | None, more: Mapping[str, str]) -> Section:
    """`more` are the inputs of the page's own work, such as its seed."""
    installed = ", ".join(f"{name} {number}" for name, number in versions().items())
    facts = {**(_twin_facts(twin) if twin else {}), **more, "Versions": installed}
    return Section("Inputs, seed and versions", [Facts(facts)])


def _twin_facts(twin: Twin) -> dict[str, str]:
    record = twin.record
    options = twin.options
    facts = {
        "Log": f"{record.source}: {record.cases:,} whole cases, the last of which came in {_last_month(twin)}",
        "Read with": command_line(option_arguments(options)) or "the usual column names",
        "Pools of the roster": ", ".join(record.pools) or "none: waiting is part of each step's time",
        "Policy": twin.learner.name,
        "Fit": f"with {record.holdout:.0%} held out and seed {record.seed}, by flowtwin {record.version}",
        "Length of stay (LOS)": "from arrival to the last event",
    }
    if options.seen:
        facts["Time to be seen (TPIA)"] = f"from arrival to {seen_moment(twin)} of {' or '.join(options.seen)}"
    return facts
