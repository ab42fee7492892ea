"""A run as one HTML file."""

import base64
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime

from workings.render.pages import render_page
from workings.render.pictures import picture_type
from workings.render.run_view import FileView, view_of
from workings.trace import keys
from workings.trace.recorded import Recorded
from workings.trace.transcript import FileRecord

_LARGEST_DOWNLOAD = 10 << 20
_ALL_FILES = 50 << 20


class _Files:
    """Embeds files until the report has no more room."""

    def __init__(self) -> None:
        self._room = _ALL_FILES

    def view(self, file: FileRecord) -> FileView:
        if file.open is None or file.size > min(_LARGEST_DOWNLOAD, self._room):
            return FileView(file.name, file.size, None, None)
        self._room -= file.size
        return FileView(file.name, file.size, base64.b64encode(file.read()).decode(), picture_type(file))


def report_of(run: Recorded) -> str:
    view = view_of(run, _Files().view)
    return render_page("report.html", run=run, transcript=run.transcript, facts=facts_of(run), **vars(view))


def facts_of(run: Recorded) -> list[tuple[str, object]]:
    return [(name, value) for name, value in _facts(run) if value]


def _facts(run: Recorded) -> Iterator[tuple[str, object]]:
    trace, totals = run.trace, run.trace.totals

    def stated(key: str) -> object:
        return next((span.attributes[key] for span in trace.spans if span.attributes.get(key)), None)

    def listed(key: str) -> str:
        value = stated(key)
        pairs = value.items() if isinstance(value, Mapping) else ()
        return ", ".join(f"{name}\u00a0{item}" for name, item in pairs)

    tokens = f"{totals.input_tokens:,} in, {totals.output_tokens:,} out"
    cached = f"; {totals.cache_read_tokens:,} read from a cache" if totals.cache_read_tokens else ""
    network = stated(keys.NETWORK)
    yield "Status", trace.status
    yield "Model", stated(keys.MODEL)
    yield "Tokens", "not recorded" if run.tokens is None else tokens + cached
    yield "Cost", "unknown" if run.cost is None else f"${run.cost:.4f}"
    yield "Time", "not recorded" if run.seconds is None else f"{run.seconds:.1f} s"
    if run.seconds is not None and 0 < trace.root.start < 1 << 63:
        yield "Started", f"{datetime.fromtimestamp(trace.root.start / 1e9, UTC):%Y-%m-%d %H:%M} UTC"
    yield "Inputs", ", ".join(file.name for file in run.transcript.inputs)
    yield "Runtime", stated(keys.RUNTIME)
    yield "Libraries", listed(keys.LIBRARIES)
    yield "Isolation", stated(keys.ISOLATION)
    yield "Boundary", stated(keys.BOUNDARY)
    yield "Image", stated(keys.IMAGE)
    yield "Worker", stated(keys.WORKER)
    if stated(keys.ISOLATION):
        yield "Network", ", ".join(map(str, network)) if isinstance(network, list) else "none"
    yield "Limits", listed(keys.LIMITS)
    yield "Imported from", run.format
    yield "Run", run.id
