"""A run as one HTML file."""

import base64
from collections.abc import Collection

from workings.records import Artifact, RecordedRun
from workings.render.charts import chart_script, figure_of, is_chart
from workings.render.pages import render_page
from workings.render.pictures import picture_type
from workings.render.run_view import FileView, RunView

_LARGEST_DOWNLOAD = 10 << 20
_ALL_FILES = 50 << 20


class _EmbeddedFiles:
    """Embeds files until the report has no more room."""

    def __init__(self) -> None:
        self._room = _ALL_FILES

    def view(self, file: Artifact) -> FileView:
        if not file.is_stored or file.size > min(_LARGEST_DOWNLOAD, self._room):
            return FileView(file.name, file.size, None, None)
        self._room -= file.size
        chart = figure_of(file) if is_chart(file) else None
        return FileView(
            file.name, file.size, base64.b64encode(file.read()).decode(), picture_type(file), chart=chart
        )


def report_of(run: RecordedRun, dismissed: Collection[int] = ()) -> str:
    view = RunView(run, _EmbeddedFiles().view, dismissed=dismissed)
    has_charts = any(file.chart for step in view.steps for file in step.files)
    return render_page("report.html", script=chart_script() if has_charts else None, run=run, view=view)
