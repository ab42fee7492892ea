"""Other people's runs: reads every format that we know, and writes OTLP and ATIF."""

from workings.trace.formats.atif_export import to_atif
from workings.trace.formats.documents import BadRecord
from workings.trace.formats.otlp_export import to_otlp
from workings.trace.formats.reading import read_file, read_object, read_stream

__all__ = ["BadRecord", "read_file", "read_object", "read_stream", "to_atif", "to_otlp"]
