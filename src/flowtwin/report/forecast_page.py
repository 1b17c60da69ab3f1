"""The page and the files of a forecast."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from flowtwin.logs import write_csv
from flowtwin.output import REPORT
from flowtwin.report import sections
from flowtwin.report.answers import change_sentence
from flowtwin.report.decision_plots import plot_forecast
from flowtwin.report.measures import KpiFormats, number
from flowtwin.report.page import Banner, Bullets, Grid, Page, Section, drawn
from flowtwin.report.result_tables import Table
from flowtwin.studies.forecasting import Forecast
from flowtwin.studies.intervals import interval_of_columns

FORECAST_FILES = ("forecast.csv", "waits.csv", "changes.csv", "uncertainty.csv", REPORT)


def write_forecast(forecast: Forecast, folder: Path, inputs: Mapping[str, str]) -> None:
    write_csv(forecast.table, folder / "forecast.csv")
    if forecast.twin.options.seen:
        write_csv(forecast.waits, folder / "waits.csv")
    if forecast.scenarios[1:]:
        write_csv(forecast.changes, folder / "changes.csv")
        write_csv(forecast.uncertainty, folder / "uncertainty.csv")
    forecast_page(forecast, inputs).write(folder / REPORT)


def forecast_page(forecast: Forecast, inputs: Mapping[str, str]) -> Page:
    twin = forecast.twin
    simulated = f"{forecast.census.shape[1]:,} replications, seed {forecast.seed}"
    measures = ("census", "tpia_mean") if twin.options.seen else ("census",)
    bands = (
        "Four in five outcomes fall in a band if the twin is right, and fewer where days differ in ways that it has "
        "not learned. The test below is of replayed arrivals, and not of forecasts."
    )
    return Page(
        f"The next {len(forecast.times) - 1} hours",
        f"From {forecast.at:%A %Y-%m-%d %H:%M}, by a digital twin of {twin.record.source}.",
        [
            Banner(forecast_headline(forecast), leading=True),
            Grid([drawn(plot_forecast, forecast, measure) for measure in measures]),
            Bullets([*forecast_changes(forecast), bands, *forecast.notes]),
            sections.trust_banner(twin.validation),
        ],
        (
            Section("Hour by hour", [forecast_table(forecast)]),
            sections.trust_section(twin.validation),
            sections.inputs_section(twin, {**inputs, "Simulated": simulated}),
        ),
    )


def forecast_headline(forecast: Forecast) -> str:
    baseline = forecast.table[: len(forecast.times)]
    coming = baseline.iloc[1:]
    peak = coming.iloc[np.argmax(coming["census"])]
    return (
        f"About {baseline['census'].iloc[0]:.0f} are present. If nothing changes, the fullest of the coming hours is "
        f"{peak['time']:%H:%M}, with {peak['census']:.0f} "
        f"(80% band {peak['census_low']:.0f} to {peak['census_high']:.0f})."
    )


def forecast_changes(forecast: Forecast) -> Iterator[str]:
    """What each scenario does over the hours of the forecast, each of which counts alike."""
    census = KpiFormats({})["census"]
    tpia = KpiFormats({})["tpia_mean"]
    for at, scenario in enumerate(forecast.scenarios[1:], start=1):
        sentences = []
        for measure, values in ((census, forecast.census[..., 1:]), (tpia, forecast.tpia)):
            paired = values[at] - values[0]
            compared = ~np.isnan(paired).all(axis=0)
            if compared.any():
                change = interval_of_columns(paired)
                usual = interval_of_columns(values[0][:, compared]).mean
                sentences.append(change_sentence(measure, change, usual + change.mean))
        yield f"{scenario.description or scenario.name}, over these hours: {' '.join(sentences)}"


def forecast_table(forecast: Forecast) -> Table:
    table = forecast.table
    cells = []
    for row in table.itertuples():
        band = f"{row.census_low:.0f} to {row.census_high:.0f}"
        cells.append(f"{number(row.census)} ({band})")
    columns = np.reshape(cells, (len(forecast.scenarios), -1)).tolist()
    rows = list(zip(forecast.times.strftime("%a %H:%M"), *columns, strict=True))
    names = [scenario.name for scenario in forecast.scenarios]
    return Table(("Time", *names), rows, "The number present, with its 80% band.")
