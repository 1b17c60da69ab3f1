"""Write varied departments whose true answers are known, for `departments.py` to score twins against.

    python benchmarks/generate.py FOLDER [--beds] [--first 0] [--count 20] [--replications 48]

A department depends only on its number, and its log is 1, 2, 3, 6 or 12 months long in turn. `department.json` holds
its parameters. A second run skips the folders that are finished.

With --beds the departments also have beds and boarding, and some a fast track, tests that run side by side, or an
export with a row per visit. Their folders are `bed_NNN`, and the others' `gen_NNN`.
"""

import argparse
import time
from pathlib import Path

from generated.beds import realistic_bed_department
from generated.folder import is_finished, write_department
from generated.truth import realistic_department


def arguments():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--beds", action="store_true", help="departments with beds")
    parser.add_argument("--first", type=int, default=0, help="the number of the first department")
    parser.add_argument("--count", type=int, default=20)
    parser.add_argument("--replications", type=int, default=48, help="paired runs behind each true answer")
    args = parser.parse_args()
    if args.first < 0:
        parser.error("--first must be 0 or more.")
    if args.replications < 2:
        parser.error("--replications must be 2 or more, to give a standard error.")
    return args


def main():
    args = arguments()
    prefix = "bed" if args.beds else "gen"
    realistic = realistic_bed_department if args.beds else realistic_department
    for number in range(args.first, args.first + args.count):
        folder = args.folder / f"{prefix}_{number:03}"
        if is_finished(folder):
            continue
        began = time.process_time()
        write_department(realistic(number), folder, args.replications)
        print(f"{folder}: {time.process_time() - began:.1f} CPU seconds", flush=True)


if __name__ == "__main__":
    main()
