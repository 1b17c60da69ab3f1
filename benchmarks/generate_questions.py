"""Add a planner's questions, with their true answers, to the departments that `generate.py --beds` wrote.

    python benchmarks/generate_questions.py FOLDER [--only bed_100 bed_101] [--no-plans]

Each `bed_NNN` gets a folder `questions`, with scenario files and:

    true_answers.csv        two rules and two skill mixes, over 91 days from an empty Monday
    true_surge.csv          a surge of two weeks, over the 35 days from 2027-01-04, after 7 of warm-up
    true_surge_by_day.csv   the same, by day of arrival
    true_replays.csv        the log's busiest day, its median day, another day and a week, with a physician or beds more
    best_plan.json          the cheapest beds and physicians' shifts found to meet a target

A second run skips the files that are finished. A plan takes about a minute, and the rest a few seconds.
"""

import argparse
import json
import time
from pathlib import Path

import pandas as pd
from generated import questions
from generated.folder import DECIMALS, is_finished
from generated.plan_search import best_plan
from generated.plans import bed_department
from generated.replays import true_replays

REPLICATIONS = 48
SURGE_REPLICATIONS = 200


def arguments():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", metavar="NAME", help="these departments, such as bed_100")
    parser.add_argument("--no-plans", action="store_true", help="leave out the search for the cheapest plan")
    args = parser.parse_args()
    found = [path.name for path in sorted(args.folder.glob("bed_[0-9]*")) if is_finished(path)]
    if not found:
        parser.error(f"{args.folder} has no departments with beds. Write them with generate.py --beds.")
    if missing := sorted(set(args.only or ()) - set(found)):
        parser.error(f"{args.folder} has no finished {', '.join(missing)}.")
    args.only = args.only or found
    return args


def write_whole(path: Path, text: str) -> None:
    unfinished = path.with_suffix(".part")
    unfinished.write_text(text)
    unfinished.rename(path)


def write_table(path: Path, table: pd.DataFrame) -> None:
    write_whole(path, table.round(DECIMALS).to_csv())


def write_scenarios(folder: Path, asked: list[questions.Question]) -> None:
    for question in asked:
        (folder / f"{question.scenario.name}.toml").write_text(question.toml)


def write_questions(source: Path, with_plan: bool) -> None:
    folder = source / "questions"
    folder.mkdir(exist_ok=True)
    if not (path := folder / "true_answers.csv").exists():
        asked = questions.rules_and_skills(bed_department(source))
        write_scenarios(folder, asked)
        scenarios = [question.scenario for question in asked]
        write_table(path, questions.true_answers(bed_department(source), scenarios, REPLICATIONS))
    if not (path := folder / "true_surge.csv").exists():
        write_scenarios(folder, [questions.surge()])
        whole, by_day = questions.true_surge(bed_department(source), SURGE_REPLICATIONS)
        write_table(folder / "true_surge_by_day.csv", by_day)
        write_table(path, whole)
    if not (path := folder / "true_replays.csv").exists():
        write_table(path, true_replays(bed_department(source)))
    if with_plan and not (path := folder / "best_plan.json").exists():
        write_whole(path, json.dumps(best_plan(bed_department(source)), indent=2) + "\n")


def main():
    args = arguments()
    for name in args.only:
        began = time.process_time()
        write_questions(args.folder / name, with_plan=not args.no_plans)
        print(f"{args.folder / name}: {time.process_time() - began:.1f} CPU seconds", flush=True)


if __name__ == "__main__":
    main()
