"""Learn a digital twin of an emergency department from its event log."""
