"""Evaluations: tasks, the agents under test, the runner and the statistics. Start reading at `trial.py`."""
