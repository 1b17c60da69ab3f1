"""The questions that are put to a twin."""
