"""What the page asks of the server."""

import io
import threading
from dataclasses import asdict
from functools import lru_cache
from pathlib import Path
from typing import Any
from uuid import uuid4

from flask import Flask, Response, abort, jsonify, render_template, request, send_file
from pydantic import BaseModel, ValidationError

from flowtwin import report
from flowtwin.api import FieldErrors, InputError, Scenario, SimulationError, simulate_day
from flowtwin.explore.estimator import Estimator, Refinement
from flowtwin.explore.shelf import Kept, Shelf, scenarios_of

DRAFT = "Your changes"
Json = dict[str, Any]


class Asked(BaseModel):
    """`page` tells one open page from another, and `typed` has the text of its fields."""

    page: str = ""
    typed: dict[str, str] = {}
    name: str = ""
    replacing: str = ""
    day: int = 0


def add_views(app: Flask, shelf: Shelf, estimator: Estimator, scratch: Path) -> None:
    dials = shelf.dials
    drawing = threading.Lock()  # matplotlib's style is shared by all threads.

    def asked() -> Asked:
        return Asked.model_validate(request.get_json())

    def kept_as(name: str) -> Kept:
        return shelf.find(name) or abort(404)

    def side(scenario: Scenario, day: int) -> Json:
        simulated = simulate_day(dials.twin, scenario, day=day, boarding=dials.boarding)
        spells = simulated.spells.astype(object).where(simulated.spells.notna(), None)
        on_duty = [[pool, servers.tolist()] for pool, servers in simulated.on_duty.items()]
        return {"name": scenario.name, "spells": spells.to_dict("records"), "on_duty": on_duty}

    @lru_cache(maxsize=1)
    def today(day: int) -> Json:
        return side(dials.scenario("Today", {}), day)

    @app.get("/")
    def page() -> str:
        return render_template("explore.html", dials=dials.every, twin=dials.twin, folder=shelf.folder)

    @app.post("/draft")
    def draft() -> Json:
        scenario = dials.scenario(DRAFT, asked().typed)
        return _shown(estimator.ask(f"draft {asked().page}", [scenario] if any(scenario.tables) else []))

    @app.post("/kept")
    def kept() -> Json:
        contents = shelf.contents()
        scenarios = scenarios_of(contents)
        shown = _shown(estimator.ask(f"kept {asked().page}", scenarios)) if scenarios else {"finished": True}
        return shown | {"kept": list(map(_listed, contents))}

    @app.post("/keep")
    def keep() -> Json:
        return {"name": shelf.keep(asked().name, asked().typed, asked().replacing)}

    @app.post("/remove")
    def remove() -> Json:
        shelf.remove(kept_as(asked().name))
        return {}

    @app.post("/day")
    def day() -> Json:
        """Of a kept scenario if one is named, and else of the draft."""
        name = asked().name
        scenario = (kept_as(name).scenario or abort(404)) if name else dials.scenario(DRAFT, asked().typed)
        sides = [today(asked().day), side(scenario, asked().day)]
        return {"sides": sides, "beds": [dial.subjects[0] for dial in dials.every if dial.kind == "beds"]}

    @app.get("/scenario")
    def scenario_file() -> Response:
        path = kept_as(request.args["name"]).path
        return send_file(io.BytesIO(path.read_bytes()), "application/toml", True, path.name)

    @app.get("/report")
    def report_file() -> Response:
        """Of the kept scenario that is named, or else of all."""
        name = request.args.get("name")
        estimate = estimator.ask(f"report {uuid4()}", scenarios_of([kept_as(name)] if name else shelf.contents()))
        estimate.finished.wait()
        if estimate.fault or estimate.study is None:
            raise InputError(estimate.fault)
        with drawing:
            report.write_report(estimate.study, scratch / "report.html")
            content = (scratch / "report.html").read_bytes()
        return send_file(io.BytesIO(content), "text/html", True, "report.html")

    for kind in (InputError, SimulationError, ValidationError):
        app.register_error_handler(kind, _refusal)


def _refusal(error: Exception) -> tuple[Response, int]:
    return jsonify({"fields": error.messages} if isinstance(error, FieldErrors) else {"fault": str(error)}), 422


def _listed(kept: Kept) -> Json:
    changes = "; ".join(report.described(kept.scenario)) if kept.scenario else ""
    return {"name": kept.name, "changes": changes, "setting": kept.setting, "fault": kept.fault}


def _shown(estimate: Refinement) -> Json:
    # Read in this order, a finished estimate always has its last study.
    shown: Json = {"finished": estimate.finished.is_set(), "fault": estimate.fault}
    study = estimate.study
    if study is None or estimate.fault:
        return shown
    return shown | asdict(report.headline(study)) | {"replications": study.design.replications}
