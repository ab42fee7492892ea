"""Finds tools by words, and by meaning if asked to."""

import itertools
import logging
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from workings.extras import require_modules
from workings.tools.tool import Schema, Tool

_MOST_QUERY_CHARACTERS = 2_000
_MOST_TEXT_CHARACTERS = 10_000
_MOST_SCHEMA_PARTS = 500
_WORDS_SHARE = 0.15
_WORDS_PLACE = 3
# Unrelated texts come out around zero.
_LEAST_SIMILARITY = 0.15
_SCHEMA_BRANCHES = ("items", "additionalProperties", "anyOf", "oneOf", "allOf")


class Index:
    def __init__(self, tools: Sequence[Tool], *, embeddings: bool = False) -> None:
        require_modules("tools", "Tool search", "numpy", "bm25s", "Stemmer")
        from workings.tools.words import spaced, terms

        self._tools = list(tools)
        self._named: dict[str, list[int]] = {}
        headings, wholes = [], []
        for position, tool in enumerate(self._tools):
            for name in {tool.name, tool.original_name, f"{tool.source}.{tool.original_name}"} - {"", "."}:
                self._named.setdefault(name.casefold(), []).append(position)
            name_terms = terms(tool.name)
            aliases = dict.fromkeys(terms(f"{tool.source} {tool.original_name}"))
            heading = name_terms + [term for term in aliases if term not in name_terms]
            heading += terms(tool.description[:_MOST_TEXT_CHARACTERS])
            parameters = " ".join(_parameter_texts(tool.input_schema))[:_MOST_TEXT_CHARACTERS]
            headings.append(heading)
            wholes.append(heading + terms(parameters))
        # Scored without parameters and with them, so that having many neither buries a tool nor lifts it.
        self._fields = [_bm25(documents) for documents in (headings, wholes) if any(documents)]
        self._meanings = None
        if embeddings:
            from workings.tools.embeddings import Meanings

            self._meanings = Meanings(
                [f"{spaced(tool.name)}: {tool.description[:_MOST_TEXT_CHARACTERS]}" for tool in self._tools]
            )

    def search(self, queries: Sequence[str], limit: int) -> list[Tool]:
        """The best `limit` for each query, without repeats: every query's first, then every second."""
        if limit <= 0 or not self._tools:
            return []
        rankings = [self._rank(query[:_MOST_QUERY_CHARACTERS], limit) for query in queries if query.strip()]
        order = dict.fromkeys(itertools.chain.from_iterable(itertools.zip_longest(*rankings)))
        return [self._tools[position] for position in order if position is not None]

    def _rank(self, query: str, limit: int) -> list[int]:
        import numpy as np

        from workings.tools.words import mostly_latin, terms

        wanted = list(dict.fromkeys(terms(query, single_characters=False)))
        scores = np.zeros(len(self._tools))
        for field in self._fields:
            if known := field.get_tokens_ids(wanted):
                scores += field.get_scores_from_ids(known)
        matches = scores > 0
        best_by_words = [int(scores.argmax())] if matches.any() else []
        # The model knows English. To it, all text in another script is alike.
        if self._meanings is not None and mostly_latin(query):
            similarity = self._meanings.similarity(query)
            matches |= similarity >= _LEAST_SIMILARITY
            scores = _WORDS_SHARE * scores / (scores.max() or 1) + (1 - _WORDS_SHARE) * similarity
        order = np.argsort(-scores, kind="stable")
        best = order[matches[order]][:limit].tolist()
        # A rare word, such as a parameter's name, may mean nothing to the model.
        best[_WORDS_PLACE - 1 : _WORDS_PLACE - 1] = best_by_words
        return list(dict.fromkeys(self._with_name(query) + best))[:limit]

    def _with_name(self, query: str) -> list[int]:
        name = query.strip().strip("`'\"").removesuffix("()")
        if name.casefold() not in self._named:
            name = name.removeprefix("tools.")
        return sorted(self._named.get(name.casefold(), []), key=lambda at: self._tools[at].name != name)


def _bm25(documents: list[list[str]]) -> Any:
    import bm25s

    logging.getLogger("bm25s").setLevel(logging.NOTSET)  # it turns on its own debug lines
    index = bm25s.BM25()
    index.index(documents, show_progress=False)
    return index


def _parameter_texts(schema: Schema) -> Iterator[str]:
    """Names, descriptions and choices, the outermost first."""
    waiting: deque[object] = deque([schema])
    for _ in range(_MOST_SCHEMA_PARTS):
        if not waiting:
            return
        part = waiting.popleft()
        if isinstance(part, list):
            waiting += part[:_MOST_SCHEMA_PARTS]
        if not isinstance(part, Mapping):
            continue
        choices = part.get("enum")
        texts = [part.get("description"), *(choices[:20] if isinstance(choices, list) else ())]
        yield from (text[:1000] for text in texts if isinstance(text, str))
        if isinstance(properties := part.get("properties"), Mapping):
            yield from map(str, properties)
            waiting += properties.values()
        waiting += (part[key] for key in _SCHEMA_BRANCHES if key in part)
        for key in ("$defs", "definitions"):
            if isinstance(part.get(key), Mapping):
                waiting += part[key].values()
