"""The section that shows each sweep as a whole."""

from flowtwin.report.answers import Estimates
from flowtwin.report.decision_plots import plot_sweep, sweeps
from flowtwin.report.page import Block, Bullets, Grid, Section, drawn
from flowtwin.studies.study import Study


def sweeps_section(study: Study) -> Section:
    blocks: list[Block] = []
    for name, results in sweeps(study).items():
        assert results[0].scenario.sweep
        overloaded = [result.scenario.name for result in results if result.overloaded]
        steady = (
            f"No combination of {name} is overloaded."
            if study.twin.roster
            else "Without a roster, the twin cannot tell overload."
        )
        blocks.append(f"Overloaded: {', '.join(overloaded)}." if overloaded else steady)
        if len(results[0].scenario.sweep.axes) <= 2:
            blocks.append(Grid([drawn(plot_sweep, study, name, kpi) for kpi in Estimates(study).main_kpis]))
        warned = [f"{result.scenario.name}: {warning}" for result in results for warning in result.warnings]
        blocks += [Bullets(warned)] if warned else []
    return Section("Response to each sweep", blocks)
