"""Patients, their tasks and the resources that those need, on SimPy. It knows nothing of logs or policies."""
