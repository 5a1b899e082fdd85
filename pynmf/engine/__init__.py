"""Drives the core's solvers: data, starts and the fitting loop. No scikit-learn."""
