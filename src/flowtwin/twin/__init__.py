"""Fitting, validating, saving and loading a twin."""
