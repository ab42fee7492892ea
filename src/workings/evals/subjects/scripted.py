"""The two scripted models that show that a suite's checks can pass and can fail."""

from workings.evals.reference import OUTPUT
from workings.evals.subject import Assignment
from workings.models import Reply, Request, ScriptedModel, ToolCall

_ARGUMENT = {"python": "code", "shell": "command"}


def null_model(assignment: Assignment) -> ScriptedModel:
    """Does nothing, and says that it is done."""
    return ScriptedModel(lambda request: Reply("Done.", cost=0), name="null")


def reference_model(assignment: Assignment) -> ScriptedModel:
    """Plays the task's solution. It sees nothing of the checks, and repeats a step that a passing fault stopped."""
    solution, box = assignment.reference, assignment.box
    assert solution is not None
    played = 0

    def reply(request: Request) -> Reply:
        nonlocal played
        call_id = f"call_{len(request.messages)}"
        if request.messages[-1].role == "tool" and box.last_fault not in (None, "missing_library"):
            played -= 1
        if played < len(solution.steps):
            kind, code = solution.steps[played]
            played += 1
            return Reply(tool_calls=(ToolCall(call_id, kind, {_ARGUMENT[kind]: code}),), cost=0)
        printed = "\n".join(filter(None, (box.last.stdout.strip(), box.last.value))) if box.last else ""
        answer = solution.answer.replace(OUTPUT, printed) or "Done."
        if solution.asks:
            return Reply(tool_calls=(ToolCall(call_id, "ask_user", {"question": answer}),), cost=0)
        return Reply(answer, cost=0)

    return ScriptedModel(reply, name="reference")
