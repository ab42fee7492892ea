"""Every span attribute's name, in one place, because the conventions still move.

Values are JSON data. OpenTelemetry's `gen_ai.*` and OpenInference's names are used where they exist, and
`workings.*` elsewhere.
"""

# Any span.
INPUT = "input.value"  # on a root: the question
OUTPUT = "output.value"  # on a root: the answer; on an edit: what the model was told
ERROR_TYPE = "error.type"
ERROR_MESSAGE = "workings.error.message"
ERROR_TRACEBACK = "workings.error.traceback"
LINE = "code.line.number"  # in a cell: of a tool call, or where the cell was interrupted
ARTIFACTS = "workings.artifacts"  # written by add_artifact: [{name, media_type, sha256, size, role, ...}]
REDACTED = "workings.redacted"  # written by the recorder: the attributes that had a secret taken out
NO_CONTENT = "workings.no_content"  # true: stored with the setting store_content off
INTERNAL = "workings.internal"  # true: our own housekeeping (such as profiling), not a step of the answer

# A root. The recorder writes the last five.
RUN_STATUS = "workings.run.status"  # answered, needs_input, out_of_budget, cancelled or failed
DECISION = "workings.run.decision"  # what the user said of the call at which the run before paused
CONVERSATION_ID = "gen_ai.conversation.id"
AGENT_NAME = "gen_ai.agent.name"
INSTRUCTIONS = "workings.instructions"
BUDGET = "workings.budget"
TAGS = "tag.tags"
REVISION = "vcs.ref.head.revision"
VERSION = "workings.version"
CALLER_TRACE_ID = "workings.caller.trace_id"
CALLER_SPAN_ID = "workings.caller.span_id"

# Staging. Each file is added with add_artifact(role="input").
PROFILE = "workings.profile"  # text: what the model was told about the files
REPLACED = "workings.replaced"  # the files whose content or read options changed: earlier output is outdated
# STATE_KEPT, where it is set: false if the variables were cleared, true if they were put back.

# A model call. Latency is the span's length.
PROVIDER = "gen_ai.provider.name"
MODEL = "gen_ai.request.model"  # also on the root, so that a run is listed under it from the start
RESPONSE_MODEL = "gen_ai.response.model"
RESPONSE_ID = "gen_ai.response.id"
FINISH_REASONS = "gen_ai.response.finish_reasons"
TEMPERATURE = "gen_ai.request.temperature"
MAX_TOKENS = "gen_ai.request.max_tokens"
SEED = "gen_ai.request.seed"
SYSTEM_INSTRUCTIONS = "gen_ai.system_instructions"  # [{type: "text", content}]
INPUT_MESSAGES = "gen_ai.input.messages"  # [{role, parts: [{type, content, ...}]}]
OUTPUT_MESSAGES = "gen_ai.output.messages"
TOOL_DEFINITIONS = "gen_ai.tool.definitions"
INPUT_TOKENS = "gen_ai.usage.input_tokens"  # cached tokens included
OUTPUT_TOKENS = "gen_ai.usage.output_tokens"
CACHE_READ_TOKENS = "gen_ai.usage.cache_read.input_tokens"
CACHE_WRITE_TOKENS = "gen_ai.usage.cache_write.input_tokens"
COST = "llm.cost.total"  # US dollars; left out when the price is unknown
FIRST_CHUNK_SECONDS = "gen_ai.response.time_to_first_chunk"
PLAN = "workings.plan"  # what the model said that it would do

# An execution. The error keys above hold what the code raised.
CODE = "workings.execution.code"
LANGUAGE = "workings.execution.language"  # python, shell or sql
STDOUT = "workings.execution.stdout"
STDERR = "workings.execution.stderr"
VALUE = "workings.execution.value"
STATUS = "workings.execution.status"  # ok, error, timeout, memory or crashed
EXIT_CODE = "workings.execution.exit_code"
STATE_KEPT = "workings.execution.state_kept"
DROPPED_BYTES = "workings.execution.dropped_bytes"
CELL_ID = "workings.execution.cell_id"
CPU_SECONDS = "workings.execution.cpu_seconds"
PEAK_MEMORY_MB = "workings.execution.peak_memory_mb"
SUSPENDED = "workings.execution.suspended"  # true: it was undone, or a later step is the whole of it
FAULT = "workings.execution.fault"  # the kind of fault that an evaluation injected into it
SHOWN = "workings.execution.shown"
PASSAGES = "workings.execution.passages"

# Where code ran: on an execution, or on the sandbox span above it.
SANDBOX_ID = "workings.sandbox.id"
RUNTIME = "workings.sandbox.runtime"  # the interpreter's identity
LIBRARIES = "workings.sandbox.libraries"  # {name: version}
ISOLATION = "workings.sandbox.isolation"
BOUNDARY = "workings.sandbox.boundary"
IMAGE = "workings.sandbox.image"
WORKER = "workings.sandbox.worker"
LIMITS = "workings.sandbox.limits"  # {name: value}
NETWORK = "workings.sandbox.network"  # the allow-list, without credentials

# A request through the sandbox's proxy.
HTTP_METHOD = "http.request.method"
URL = "url.full"
HTTP_STATUS = "http.response.status_code"
BYTES_SENT = "http.request.body.size"
BYTES_RECEIVED = "http.response.body.size"
NETWORK_REFUSED = "workings.network.refused"

# A file edit. The file as it is afterwards is added with add_artifact.
EDIT_COMMAND = "workings.edit.command"  # view, create or replace
EDIT_PATH = "workings.edit.path"
DIFF = "workings.edit.diff"

# A tool call.
TOOL_NAME = "gen_ai.tool.name"
TOOL_CALL_ID = "gen_ai.tool.call.id"
TOOL_ARGUMENTS = "gen_ai.tool.call.arguments"
TOOL_RESULT = "gen_ai.tool.call.result"
TOOL_REPLAYED = "workings.tool.replayed"  # true: it was not made again, and its result is the journal's

# An audit. A run may have several; the last one is of the answer that was shown.
CLAIMS = "workings.audit.claims"  # [{text, start, end, kind, status, flagged, step, evidence}]
AUDIT_RULES = "workings.audit.rules"  # their version

# A run that was read from someone else's record. All but the last are on the root.
SOURCE_FORMAT = "workings.source.format"
SOURCE_ID = "workings.source.id"  # the run's id in that record
EARLIER_QUESTIONS = "workings.earlier.questions"
EARLIER_ANSWERS = "workings.earlier.answers"  # [{text, questions, steps}]
EARLIER_STEPS = "workings.earlier.steps"  # evidence from turns that did not come with the run
NOT_AN_ANSWER = "workings.not_an_answer"  # true: the output is our own word on why the run stopped
JOINED = "workings.joined"  # on a step: the trace of the sandbox of ours that ran it
UNRECORDED = (
    "workings.unrecorded"  # what a span's source left out: time, output, outcome, files, usage, root, steps
)

# The root of a replay.
REPLAY_OF = "workings.replay.of"  # the id of the trace that was run again
REPLAY_STATUS = "workings.replay.status"
REPLAY_CLAIMS = "workings.replay.claims"

# Added on export, from the span's own fields.
OPERATION = "gen_ai.operation.name"
OPENINFERENCE_KIND = "openinference.span.kind"
KIND = "workings.span.kind"
TRACE_ID = "workings.trace_id"
EXPORT_CUT = "workings.export.cut"  # the attributes that were too long to send whole

# Lists whose items repeat from call to call. Each item is stored once.
REPEATING = frozenset({SYSTEM_INSTRUCTIONS, INPUT_MESSAGES, OUTPUT_MESSAGES, TOOL_DEFINITIONS})
