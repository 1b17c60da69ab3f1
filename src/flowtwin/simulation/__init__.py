"""The SimPy department, its random draws, and the stepping of many replications together."""
