"""Varied emergency departments whose true answers are known. Nothing here imports flowtwin.

`parameters` draws a department, `draws` its patients and shifts, `queues` simulates them, `truth` measures the
answers, and `folder` writes the files. `beds` adds beds and wards to a department, and sizes it.
"""
