"""The processor time of `staff` for one pool, beside that of another version of flowtwin.

    python benchmarks/staff.py DEPARTMENT --against SRC [--pool physicians] [--target 'tpia_p90<=75']

Each version fits its own twin, untimed, and keeps it under --out. This one is timed before and after the other.
"""

import argparse
from pathlib import Path

from fit import timed

# It uses only the public names, so that any version can run it.
TIMED_STAFF = """
import sys, time, flowtwin
from pathlib import Path
from departments import ATTRIBUTES, LEFT, SEEN, read_department
folder, saved, pool, target = Path(sys.argv[1]), Path(sys.argv[2]), *sys.argv[3:]
alone = flowtwin.Workers(1)
if not saved.exists():
    flowtwin.fit(read_department(folder, ATTRIBUTES, SEEN, LEFT), folder / "roster.csv", workers=alone).save(saved)
twin = flowtwin.Twin.load(saved)
flowtwin.run(twin, days=1, replications=1, workers=alone)
began = time.process_time()
proposal = flowtwin.staff(twin, pool, [target], workers=alone)
print(time.process_time() - began)
print(proposal.hours, "hours a day", file=sys.stderr)
"""


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("department")
    parser.add_argument("--against", required=True)
    parser.add_argument("--pool", default="physicians")
    parser.add_argument("--target", default="tpia_p90<=75")
    parser.add_argument("--out", type=Path, default=Path("results/staff"))
    args = parser.parse_args()
    before, other, after = (
        timed(TIMED_STAFF, source, args.department, args.out / ("other" if source else "this"), args.pool, args.target)
        for source in (None, args.against, None)
    )
    ratio = (before + after) / 2 / other
    print(f"This version: {before:.0f} and {after:.0f} s. The other: {other:.0f} s. Ratio: {ratio:.2f}")


if __name__ == "__main__":
    main()
