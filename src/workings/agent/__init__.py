"""The agent: a model that answers by running code. `loop.py` is the place to start reading."""

from workings.agent.agent import Agent, ask
from workings.agent.budget import Budget
from workings.agent.records import Run, RunUsage

__all__ = ["Agent", "Budget", "Run", "RunUsage", "ask"]
