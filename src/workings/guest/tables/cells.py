"""Whole-column operations on Arrow arrays.

A column is a chunked array. Where its text repeats, the chunks are dictionary-encoded: that saves memory,
and each function here then does its work once a distinct value, not once a cell.
"""

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Cells: TypeAlias = Any  # pyarrow.ChunkedArray
Array: TypeAlias = Any  # pyarrow.Array
Mask: TypeAlias = NDArray[np.bool_]
NULL = pa.scalar(None, pa.string())


def is_text(cells: Cells) -> bool:
    return bool(pa.types.is_string(cells.type) or pa.types.is_dictionary(cells.type))


def is_number(cells: Cells) -> bool:
    return bool(pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type))


def pieces(cells: Cells) -> Iterator[Array]:
    """Plain arrays that together hold every value of the column at least once."""
    for chunk in cells.chunks:
        yield chunk.dictionary if pa.types.is_dictionary(chunk.type) else chunk


def convert(cells: Cells, function: Callable[[Array], Array]) -> Cells:
    """The function's result for every cell."""
    if not len(cells):
        return pa.chunked_array([function(pa.array([], pa.string() if is_text(cells) else cells.type))])
    if not pa.types.is_dictionary(cells.type):
        return pa.chunked_array([function(chunk) for chunk in cells.chunks])
    return pa.chunked_array([function(chunk.dictionary).take(chunk.indices) for chunk in cells.chunks])


def rewrite(cells: Cells, function: Callable[[Array], Array]) -> Cells:
    """Like convert, from text to text, and as compact as before."""
    if not len(cells) or not pa.types.is_dictionary(cells.type):
        return convert(cells, function)
    chunks = []
    for chunk in cells.chunks:
        new = function(chunk.dictionary).dictionary_encode()
        chunks.append(pa.DictionaryArray.from_arrays(new.indices.take(chunk.indices), new.dictionary))
    return pa.chunked_array(chunks)


def matching(cells: Cells, pattern: str) -> Mask:
    return as_mask(convert(cells, lambda text: pc.match_substring_regex(text, pattern)))


def as_mask(flags: Cells) -> Mask:
    mask: Mask = flags.fill_null(False).to_numpy(zero_copy_only=False)
    return mask


def find(cells: Cells, pattern: str, *, fits: bool = True) -> str | None:
    """The first value that fits the pattern or, with fits=False, that does not."""
    for piece in pieces(cells):
        position = pc.index(pc.match_substring_regex(piece, pattern), fits).as_py()
        if position >= 0:
            return str(piece[position].as_py())
    return None


def blank_out(cells: Cells, pattern: str) -> Cells:
    return rewrite(cells, lambda text: pc.if_else(pc.match_substring_regex(text, pattern), NULL, text))


def sample(cells: Cells, size: int = 500) -> Cells:
    """The first values that are not gaps, as plain text."""
    for chunk in cells.chunks:
        if chunk.null_count < len(chunk):
            return pa.chunked_array([chunk.drop_null()[:size].cast(pa.string())])
    return pa.chunked_array([pa.array([], pa.string())])


def share(cells: Cells, pattern: str) -> float:
    """The part of the filled cells that fits the pattern."""
    filled = len(cells) - cells.null_count
    return float(matching(cells, pattern).sum() / filled) if filled else 0.0


def distinct(cells: Cells, limit: int) -> Array | None:
    """The values in order of appearance, or None where there are more than the limit."""
    seen = None
    for piece in pieces(cells):
        seen = pc.unique(piece if seen is None else pa.concat_arrays([seen, piece])).drop_null()
        if len(seen) > limit:
            return None
    return seen


def without(cells: Cells, dropped: Mask) -> Cells:
    """The column less the masked rows. Chunks that lose nothing are shared, not copied."""
    chunks, start = [], 0
    for chunk in cells.chunks:
        mask = dropped[start : start + len(chunk)]
        start += len(chunk)
        if mask.any():
            chunk = chunk.filter(pa.array(~mask))
            if pa.types.is_dictionary(chunk.type):
                # Or the dictionary would still hold the values of the dropped rows.
                chunk = chunk.dictionary_decode().dictionary_encode()
        chunks.append(chunk)
    return pa.chunked_array(chunks, cells.type)
