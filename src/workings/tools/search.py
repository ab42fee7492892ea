"""Finds tools by words, and by meaning if asked to."""

import itertools
import logging
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from workings.extras import require_modules
from workings.tools.tool import Schema, Tool

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    Scores = NDArray[np.float64]

_MOST_QUERY_CHARACTERS = 2_000
_MOST_TEXT_CHARACTERS = 10_000
_MOST_SCHEMA_PARTS = 500
_WORDS_SHARE = 0.15
_WORDS_PLACE = 3
_CLAUSE_SHARE = 0.4
_SOURCE_SHARE = 0.3
# Unrelated texts come out around zero.
_LEAST_SIMILARITY = 0.15
_SCHEMA_BRANCHES = ("items", "additionalProperties", "anyOf", "oneOf", "allOf")


class Index:
    def __init__(self, tools: Sequence[Tool], *, embeddings: bool = False) -> None:
        require_modules("tools", "Tool search", "numpy", "bm25s", "Stemmer")
        import numpy as np

        from workings.tools.words import spaced, terms

        self._tools = list(tools)
        self._named: dict[str, list[int]] = {}
        titles, headings, wholes = [], [], []
        for position, tool in enumerate(self._tools):
            for name in {tool.name, tool.original_name, f"{tool.source}.{tool.original_name}"} - {"", "."}:
                self._named.setdefault(name.casefold(), []).append(position)
            name_terms = terms(tool.name)
            aliases = dict.fromkeys(terms(f"{tool.source} {tool.original_name}"))
            title = name_terms + [term for term in aliases if term not in name_terms]
            heading = title + terms(tool.description[:_MOST_TEXT_CHARACTERS])
            parameters = " ".join(_parameter_texts(tool.input_schema))[:_MOST_TEXT_CHARACTERS]
            titles.append(title)
            headings.append(heading)
            wholes.append(heading + terms(parameters))
        # Scored without parameters and with them, so that having many neither buries a tool nor lifts it.
        # The name also counts alone: a long description has some of any long request's words.
        self._fields = [_bm25(documents) for documents in (titles, headings, wholes) if any(documents)]
        self._sources = np.unique([tool.source for tool in self._tools], return_inverse=True)[1]
        self._meanings = None
        if embeddings:
            from workings.tools.embeddings import Meanings

            self._meanings = Meanings(
                [
                    f"{spaced(f'{tool.source} {tool.name}')}: {tool.description[:_MOST_TEXT_CHARACTERS]}"
                    for tool in self._tools
                ]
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

        from workings.tools.clauses import clauses
        from workings.tools.words import mostly_latin

        # The first row is for the whole request.
        texts = [query, *clauses(query)]
        scores = np.array([self._by_words(text) for text in texts])
        matches = scores[0] > 0
        best_by_words = [int(scores[0].argmax())] if matches.any() else []
        # The model knows English. To it, all text in another script is alike.
        if self._meanings is not None and mostly_latin(query):
            similarity = np.array([self._meanings.similarity(text) * mostly_latin(text) for text in texts])
            matches |= similarity.max(axis=0) >= _LEAST_SIMILARITY
            tops = scores.max(axis=1, keepdims=True)
            scores = _WORDS_SHARE * scores / np.where(tops, tops, 1) + (1 - _WORDS_SHARE) * similarity
        whole, *parts = map(self._with_source, scores)
        # A tool that does one part well beats one that has a little of each.
        merged = (1 - _CLAUSE_SHARE) * whole + _CLAUSE_SHARE * np.max(parts or [whole], axis=0)
        order = np.argsort(-merged, kind="stable")
        best = order[matches[order]][:limit].tolist()
        # A rare word, such as a parameter's name, may mean nothing to the model or to the rest of a source.
        best[_WORDS_PLACE - 1 : _WORDS_PLACE - 1] = best_by_words
        return list(dict.fromkeys(self._with_name(query) + best))[:limit]

    def _by_words(self, text: str) -> "Scores":
        import numpy as np

        from workings.tools.words import terms

        wanted = list(dict.fromkeys(terms(text, single_characters=False)))
        scores = np.zeros(len(self._tools))
        for field in self._fields:
            if known := field.get_tokens_ids(wanted):
                scores += field.get_scores_from_ids(known)
        return scores

    def _with_source(self, scores: "Scores") -> "Scores":
        """A task needs several tools of a source, and a match among unrelated tools is often chance."""
        import numpy as np

        means = np.bincount(self._sources, weights=scores) / np.bincount(self._sources)
        return (1 - _SOURCE_SHARE) * scores + _SOURCE_SHARE * means[self._sources]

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
