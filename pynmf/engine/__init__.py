"""Drives the core's solvers: data, starts and the fitting loop. It needs only NumPy."""
