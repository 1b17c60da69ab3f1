"""Score rules, skill mixes, a dated surge, replays and plans against departments whose true answers are known.

    python benchmarks/questions.py FOLDER [--only NAME ...] [--ask rules surge replays plan likelier_plan]

FOLDER is from `generate.py --beds`, after `generate_questions.py`. Twins are shared with `departments.py` under --out,
and each answer is kept there too, so a second run resumes.
"""

import argparse
import json
from pathlib import Path

import pandas as pd
from departments import ATTRIBUTES, LEFT, SEEN, effects, read_department
from generated.plans import true_kpis

import flowtwin

CHANGES = ("rule_beds", "rule_call_in", "practitioner", "triage_help")
REPLAYED = ("physicians_plus1", "beds_plus4")
COSTS = {"physicians": 150, "beds": 20}
CLOSE = 20  # percent


def arguments():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", help="departments")
    parser.add_argument("--ask", nargs="+", choices=QUESTIONS, default=list(QUESTIONS))
    parser.add_argument("--policy", default="lstm")
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--out", type=Path, default=Path("results/departments"))
    return parser.parse_args()


def rules(twin, folder, workers):
    """And skill mixes."""
    scenarios = [folder / "questions" / f"{name}.toml" for name in CHANGES]
    study = flowtwin.run(twin, scenarios, days=91, warm_up_days=0, replications=8, workers=workers)
    truth = pd.read_csv(folder / "questions" / "true_answers.csv")
    calls = "scenario == 'rule_call_in' and kpi == 'calls_a_week[physicians]'"
    ratio = study.results.query(calls)["value"].item() / truth.query(calls)["value"].item()
    return effects(study.results, truth).assign(calls_over_true=ratio)


def surge(twin, folder, workers):
    study = flowtwin.run(twin, folder / "questions" / "surge.toml", days=35, replications=24, workers=workers)
    whole = effects(study.results, pd.read_csv(folder / "questions" / "true_surge.csv"))
    daily = pd.read_csv(folder / "questions" / "true_surge_by_day.csv")
    daily = daily[daily["change"] != 0].assign(scenario=daily["date"])
    by_day = study.by_day.query("scenario == 'surge'")
    by_day = effects(by_day.assign(scenario=by_day["date"].astype(str)), daily)
    return pd.concat([whole, by_day.assign(scenario="surge, each day")])


def replays(twin, folder, workers):
    log = read_department(folder, ATTRIBUTES, SEEN, LEFT)
    scenarios = [folder / "scenarios" / f"{name}.toml" for name in REPLAYED]
    tables = []
    for (start, end), truth in pd.read_csv(folder / "questions" / "true_replays.csv").groupby(["from", "to"]):
        study = flowtwin.replay(twin, log, scenarios, start=start, end=end, workers=workers)
        table = effects(study.results, truth.assign(change_se=0.0))
        baseline = study.scenarios[0].profile.kpis
        errors = [100 * (baseline[kpi] / study.happened.kpis[kpi] - 1) for kpi in table["kpi"]]
        days = (pd.Timestamp(end) - pd.Timestamp(start)).days
        tables.append(table.assign(scenario=table["scenario"] + f", {days} days", baseline_error=errors))
    return pd.concat(tables)


def plan(twin, folder, workers, confidence=0.9):
    best = json.loads((folder / "questions" / "best_plan.json").read_text())
    proposal = flowtwin.staff(twin, list(COSTS), best["target"], costs=COSTS, confidence=confidence, workers=workers)
    weeks = {pool.name: pool.week for pool in proposal.whole.pools}
    true = true_kpis(folder, int(weeks["beds"][0]), weeks["physicians"][: 24 * 60 : 60].tolist(), replications=600)
    cost = sum(COSTS[pool] * weeks[pool].sum() / 60 for pool in COSTS)
    row = {
        "found": bool(proposal.planned),
        "chance": proposal.chance,
        "target": best["tpia_p90_cap"],
        "predicted": proposal.result.profile.kpis["tpia_p90"],
        "true": true["tpia_p90"],
        "meets": true["tpia_p90"] <= best["tpia_p90_cap"] and true["left_share"] <= best["left_cap"],
        "beds": weeks["beds"][0],
        "best_beds": best["beds"],
        "shifts": weeks["physicians"].sum() // (7 * 8 * 60),
        "best_shifts": len(best["shift_starts"]),
        "dearer_percent": 100 * (cost / best["cost_a_week"] - 1),
    }
    return pd.DataFrame([row])


def likelier_plan(twin, folder, workers):
    """One that is only a little likelier than not to meet its target, which shows what being sure costs."""
    return plan(twin, folder, workers, confidence=0.6)


QUESTIONS = {question.__name__: question for question in (rules, surge, replays, plan, likelier_plan)}


def answered(question, folder, args):
    out = args.out / f"{folder.name}-{args.policy}"
    workers = flowtwin.Workers(args.jobs)
    if not (out / "twin").exists():
        log = read_department(folder, ATTRIBUTES, SEEN, LEFT)
        flowtwin.fit(log, folder / "roster.csv", args.policy, workers=workers).save(out / "twin")
    if not (path := out / f"{question}.csv").exists():
        QUESTIONS[question](flowtwin.Twin.load(out / "twin"), folder, workers).to_csv(path, index=False)
    return pd.read_csv(path).assign(department=folder.name)


def main():
    args = arguments()
    folders = [path.parents[1] for path in sorted(args.folder.glob("*/questions/best_plan.json"))]
    folders = [folder for folder in folders if not args.only or folder.name in args.only]
    for question in args.ask:
        table = pd.concat(answered(question, folder, args) for folder in folders)
        if question.endswith("plan"):
            print(table.set_index("department").round(2).to_string(), flush=True)
            continue
        table["close_or_covered"] = (table["error_percent"] <= CLOSE) | table["covered"]
        by_scenario = table.groupby("scenario")
        scores = by_scenario[["error_percent", "width_percent"]].mean().assign(effects=by_scenario.size())
        scores[["covered", "close_or_covered"]] = 100 * by_scenario[["covered", "close_or_covered"]].mean()
        scores["wrong_signs"] = by_scenario["wrong_sign"].sum()
        for column in {"baseline_error", "calls_over_true"} & set(table):
            scores[column] = table[column].abs().groupby(table["scenario"].to_numpy()).median()
        print(scores.round(2).to_string(), flush=True)


if __name__ == "__main__":
    main()
