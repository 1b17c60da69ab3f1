"""Rosters, and what a log shows of the queues behind them: service starts, turnaround, discipline and patience."""
