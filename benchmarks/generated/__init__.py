"""Varied emergency departments whose true answers are known. Nothing here imports flowtwin.

`parameters` draws a department, `draws` its patients and shifts, `queues` simulates them, `truth` measures the
answers, and `folder` writes the files. `beds` adds beds and wards to a department, and sizes it.

`questions` answers rules, skill mixes and a dated surge, and `replays` past periods of the log. `plans` judges a plan
for beds and physicians, and `plan_search` looks for the cheapest.
"""
