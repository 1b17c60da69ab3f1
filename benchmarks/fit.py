"""The processor time of a default fit with a roster, beside that of another version of flowtwin.

    python benchmarks/fit.py DEPARTMENT --against SRC

DEPARTMENT is a folder as in `departments.py`, and SRC the `src` folder of another checkout. This version is timed
before and after the other, since a shared machine changes speed. A small fit first loads or compiles the kernels.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path

# It uses only the public names, so that any version can run it.
TIMED_FIT = """
import sys, time, numpy, flowtwin
from pathlib import Path
from departments import ATTRIBUTES, LEFT, SEEN, read_department
folder = Path(sys.argv[1])
log = read_department(folder, ATTRIBUTES, SEEN, LEFT)
alone = flowtwin.Workers(1)
few = log.select(numpy.arange(len(log.cases)) < 1000)
for brief in (flowtwin.PFLSTM(rounds=1), flowtwin.LSTM(rounds=1)):
    flowtwin.fit(few, folder / "roster.csv", brief, workers=alone)
began = time.process_time()
flowtwin.fit(log, folder / "roster.csv", workers=alone)
print(time.process_time() - began)
"""


def timed(script, source, *arguments):
    """The seconds that a script prints, with the flowtwin in `source` or else this one."""
    paths = [source or os.environ.get("PYTHONPATH"), str(Path(__file__).parent)]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, paths))}
    command = [sys.executable, "-c", script, *arguments]
    return float(subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE, text=True).stdout)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("department")
    parser.add_argument("--against", required=True)
    args = parser.parse_args()
    before, other, after = (timed(TIMED_FIT, source, args.department) for source in (None, args.against, None))
    ratio = (before + after) / 2 / other
    print(f"This version: {before:.0f} and {after:.0f} s. The other: {other:.0f} s. Ratio: {ratio:.2f}")


if __name__ == "__main__":
    main()
