"""The built-in rules, by the names that a rubric uses."""

from workings.grading.rubrics.grader import Grader
from workings.grading.rubrics.judge import Judge
from workings.grading.rubrics.rules.budget import WithinBudget
from workings.grading.rubrics.rules.expected import CallOrder, ForbiddenCalls, RequiredCalls
from workings.grading.rubrics.rules.mistakes import BlindRetries, FailedCommands, RepeatedCalls
from workings.grading.rubrics.rules.outcome import ClaimsBacked, MissingResult
from workings.grading.rubrics.rules.policy import Policy

BUILT_IN: dict[str, type[Grader]] = {
    "claims_backed": ClaimsBacked,
    "failed_commands": FailedCommands,
    "repeated_calls": RepeatedCalls,
    "blind_retries": BlindRetries,
    "missing_result": MissingResult,
    "required_calls": RequiredCalls,
    "forbidden_calls": ForbiddenCalls,
    "call_order": CallOrder,
    "policy": Policy,
    "budget": WithinBudget,
    "judge": Judge,
}
