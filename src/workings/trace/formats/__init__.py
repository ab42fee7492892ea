"""Other people's runs: reads every format that we know, and writes OTLP and ATIF."""

from workings.trace.formats.documents import BadRecord
from workings.trace.formats.reading import read_file, read_object, read_stream

__all__ = ["BadRecord", "read_file", "read_object", "read_stream"]
