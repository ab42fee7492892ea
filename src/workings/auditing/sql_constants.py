"""The constants typed in a query: those that it gives back as they are, and those that it computes from."""

from sqlglot import exp

from workings.auditing.flow import Constant, Flow
from workings.derivations.sql import parse

_UNCHANGING = (exp.Alias, exp.Paren, exp.Cast, exp.Neg, exp.Round, exp.Tuple, exp.Max, exp.Min, exp.AnyValue)


def follow_query(text: str) -> Flow:
    flow, query = Flow(), parse(text)
    for column, literal in enumerate(query.find_all(exp.Literal) if query else ()):
        flow.typed.append(constant := Constant(literal.name, literal.meta.get("line", 1), column))
        (flow.shown if _is_given_back(literal) else flow.inputs).append(constant)
    return flow


def _is_given_back(node: exp.Expr) -> bool:
    if node.find_ancestor(exp.Where, exp.Having):
        return False
    while isinstance(node.parent, _UNCHANGING) and node.arg_key in ("this", "expressions"):
        node = node.parent
    return isinstance(node.parent, exp.Select | exp.Values) and node.arg_key == "expressions"
