"""Follows a query, as the operations on tables that it stands for."""

import contextlib
import functools
import logging
from dataclasses import replace
from typing import Any

import sqlglot
from sqlglot import exp

from workings.derivations import hazards, measures, rows
from workings.derivations.call import Call
from workings.derivations.way import UNKNOWN, Stage, Way, merged, phrase, table, written

logging.getLogger("sqlglot").setLevel(logging.ERROR)  # it warns of syntax that it does not know

_SIGNS = {exp.Add: "Add", exp.Sub: "Sub", exp.Mul: "Mult", exp.Div: "Div"}
_TESTS = {exp.EQ: "Eq", exp.NEQ: "NotEq", exp.LT: "Lt", exp.LTE: "LtE", exp.GT: "Gt", exp.GTE: "GtE"}
_AGGREGATES = {exp.Sum: "sum", exp.Avg: "mean", exp.Min: "min", exp.Max: "max", exp.Median: "median"}
_AROUND = (exp.Alias, exp.Paren, exp.Round, exp.Cast, exp.Coalesce, exp.Abs, exp.Nullif, exp.Window)


@functools.lru_cache(maxsize=256)
def parse(text: str, dialects: tuple[str, ...] = ("duckdb", "postgres", "mysql")) -> exp.Expr | None:
    """Do not change the tree."""
    for dialect in dialects:
        with contextlib.suppress(sqlglot.errors.SqlglotError, RecursionError):
            return sqlglot.parse_one(text, read=dialect)
    return None


def column_names(text: str) -> list[str]:
    """As `follow` names them. None are known of `SELECT *`."""
    query = parse(text)
    if not isinstance(query, exp.Query) or query.is_star:
        return []
    return [_name_of(each) for each in query.selects]


def _name_of(output: exp.Expr) -> str:
    return output.alias_or_name if isinstance(output, exp.Alias | exp.Column) else output.sql("sqlite")


def follow(call: Call) -> Way:
    """The call's keywords are the tables that the cell put in its database."""
    dialects = ("duckdb", "postgres", "mysql") if "database" in call.facts else ("sqlite", "duckdb")
    if (query := parse(str(call.first), dialects)) is None:
        return UNKNOWN
    tables = {name.lower(): way for name, way in call.keywords.items() if isinstance(way, Way)}
    way = _Query(call, tables).select(query)
    return way if call.rows is not None else replace(way, is_vector=False)


class _Query:
    def __init__(self, call: Call, tables: dict[str, Way]) -> None:
        self._facts, self._tables = call.facts, tables

    def select(self, query: exp.Expr) -> Way:
        source = query.args.get("from_") or query.args.get("from")
        if not isinstance(query, exp.Select) or source is None:
            return UNKNOWN
        for named in query.ctes:
            self._tables[named.alias.lower()] = self.select(named.this)
        sources = [source.this, *(join.this for join in query.args.get("joins") or ())]
        sides = {each.alias_or_name.lower(): self._side(each, sources) for each in sources}
        if where := query.args.get("where"):
            test = self._value(where.this, sides)
            test = replace(
                test if isinstance(test, Way) else UNKNOWN, measure=phrase(where.this.sql("sqlite"))
            )
            sides = {name: rows.filtered(way, test, Call("where", [])) for name, way in sides.items()}
        outputs = {_name_of(each): each for each in query.expressions}
        if group := query.args.get("group"):
            listed = list(outputs)
            by = [
                listed[int(each.name) - 1] if each.is_int else each.name or each.sql()
                for each in group.expressions
            ]
            sides = {
                name: rows.grouped(Call("groupby", [way], {}, self._facts), by) for name, way in sides.items()
            }
        whole = next(iter(sides.values()))
        reduces = bool(group) or any(each.find(exp.AggFunc) for each in query.expressions)
        limit = query.args.get("limit")

        def finish(way: Way) -> Way:
            if not (limit and limit.expression.is_int):
                return way
            way = replace(way, is_sorted=bool(query.args.get("order")), is_aggregated=reduces)
            return rows.limited(Call("head", [way, int(limit.expression.name)]))

        def pick(name: str) -> Way:
            found = self._value(outputs[name] if name in outputs else exp.column(name), sides)
            found = replace(found, by=()) if isinstance(found, Way) else UNKNOWN
            return finish(replace(found, names=merged(found.names, [name])))

        known = None if query.is_star else tuple(outputs)
        return replace(
            finish(replace(whole, by=(), groups=whole.by)), pick=functools.cache(pick), known=known
        )

    def _side(self, source: exp.Expr, sources: list[exp.Expr]) -> Way:
        if isinstance(source, exp.Subquery):
            way = self.select(source.this)
        else:
            way = self._tables.get(source.name.lower()) or self._stored(source.name)
        if len(sources) == 1:
            return way
        probed = self._facts.get("joined", {})
        facts, both = (
            probed.get(source.name),
            len(probed) > 1 and all(each["is_repeated"] for each in probed.values()),
        )
        risks = list(hazards.of_join(facts, source.name, facts["joined"], both, False)) if facts else []
        text = f"joined with {', '.join(each.name or each.alias for each in sources if each is not source)}"
        return way.each(
            lambda each: each.then(
                phrase(text), facts and facts["joined"], risks=merged(each.risks, risks), rows=None
            )
        )

    def _stored(self, name: str) -> Way:
        if (count := self._facts.get("files", {}).get(name)) is not None:
            return rows.read(Call("run_sql", [name], {}, {"rows": count, "doubts": self._facts["doubts"]}))
        database = self._facts.get("database")
        stage = Stage(phrase(f"the table {name}{f' of {database}' if database else ''}"))
        return table(Way((stage,), origins=frozenset({"input" if database else "unknown"})))

    def _value(self, node: exp.Expr, sides: dict[str, Way]) -> Any:
        kind = type(node)
        if isinstance(node, exp.Literal):
            return node.this if node.is_string else float(node.this)
        if isinstance(node, _AROUND):
            return self._value(node.this, sides)
        if isinstance(node, exp.Column):
            having = (way for way in sides.values() if node.name in (way.known or ()))
            way = sides.get(node.table.lower()) or next(having, next(iter(sides.values())))
            return way.pick(node.name) if way.pick else way
        if isinstance(node, exp.Subquery) and (inner := self.select(node.this)).pick and inner.known:
            return replace(inner.pick(inner.known[0]), is_vector=False)
        if isinstance(node, exp.Count) and isinstance(node.this, exp.Star):
            fewest = min(
                sides.values(), key=lambda way: sum(r.caution.kind == "repeated_rows" for r in way.risks)
            )
            return measures.aggregated(fewest, "size")
        operands = [self._value(each, sides) for each in node.iter_expressions()]
        ways = [each for each in operands if isinstance(each, Way)]
        if not ways:
            return None
        if kind in _SIGNS:
            return measures.arithmetic(_SIGNS[kind], operands[0], operands[1], Call("", []))
        if kind in _TESTS:
            return measures.tested(_TESTS[kind], Call("", operands))
        if isinstance(node, exp.And | exp.Or | exp.Not):
            return measures.logic(kind.__name__, ways)
        if isinstance(node, exp.Count):
            return measures.aggregated(ways[0], "nunique" if isinstance(node.this, exp.Distinct) else "count")
        if kind in _AGGREGATES:
            return measures.aggregated(ways[0], _AGGREGATES[kind])
        return (
            ways[0]
            if isinstance(node, exp.Distinct)
            else replace(measures.opaque(written(node.key), ways), keys=ways[0].keys[:0])
        )
