"""What a request may hold. Fields that only tune OpenAI's own models are ignored."""

from typing import Annotated, Any, Literal

from pydantic import AliasChoices, BaseModel, Field, model_validator


class NetworkPolicy(BaseModel):
    type: Literal["disabled", "allowlist"]
    allowed_domains: list[str] = []
    domain_secrets: Any = Field(default=None, exclude=True, repr=False)


class ExpiresAfter(BaseModel):
    anchor: Literal["last_active_at"] = "last_active_at"
    minutes: int = Field(default=20, ge=1, le=1440)


class ContainerOptions(BaseModel):
    file_ids: list[str] | None = Field(default=None, max_length=1000)
    memory_limit: Literal["1g", "4g", "16g", "64g"] | None = None
    network_policy: NetworkPolicy | None = None


class NewContainer(ContainerOptions):
    name: str = Field(max_length=256)
    expires_after: ExpiresAfter = ExpiresAfter()
    skills: list[Any] | None = None


class AutoContainer(ContainerOptions):
    type: Literal["auto"]


class FileReference(BaseModel):
    file_id: str


class CodeTool(BaseModel):
    type: Literal["code_interpreter"]
    container: AutoContainer | str = AutoContainer(type="auto")


class FunctionTool(BaseModel):
    type: Literal["function"]
    name: str = Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")
    description: str | None = None
    parameters: dict[str, Any] | None = None


class Choice(BaseModel):
    type: Literal["function", "code_interpreter"]
    name: str | None = None


class Part(BaseModel):
    type: Literal["input_text", "output_text", "input_file", "refusal"]
    text: str = Field(default="", validation_alias=AliasChoices("text", "refusal"))
    file_id: str | None = None
    file_data: str | None = None
    file_url: str | None = None
    filename: str | None = None


class Item(BaseModel):
    type: Literal[
        "message", "function_call", "function_call_output", "code_interpreter_call", "item_reference"
    ] = "message"
    id: str | None = None
    role: Literal["user", "assistant", "system", "developer"] = "user"
    content: list[Part] | str = ""
    call_id: str = ""
    name: str = ""
    arguments: str = ""
    output: list[Part] | str = ""
    code: str | None = None
    container_id: str = ""
    outputs: list[dict[str, str]] | None = None

    @model_validator(mode="before")
    @classmethod
    def _bare_id_is_a_reference(cls, item: Any) -> Any:
        is_bare = isinstance(item, dict) and item.keys() - {"type"} == {"id"} and not item.get("type")
        return item | {"type": "item_reference"} if is_bare else item

    @property
    def parts(self) -> list[Part]:
        given = self.output if self.type == "function_call_output" else self.content
        return [Part(type="input_text", text=given)] if isinstance(given, str) else given

    @property
    def text(self) -> str:
        return "\n".join(part.text for part in self.parts if part.text)


class _PlainFormat(BaseModel):
    type: Literal["text", "json_object"]


class SchemaFormat(BaseModel):
    type: Literal["json_schema"]
    name: str = Field(default="answer", max_length=256)
    json_schema: dict[str, Any] = Field(alias="schema")
    description: str | None = Field(default=None, max_length=10_000)
    strict: bool | None = None
    """Only echoed: the schema always holds."""


class _Text(BaseModel):
    format: Annotated[_PlainFormat | SchemaFormat, Field(discriminator="type")] | None = None


class NewResponse(BaseModel):
    model: str | None = None
    input: Annotated[list[Item], Field(max_length=2000)] | str
    instructions: str | None = None
    tools: list[Annotated[CodeTool | FunctionTool, Field(discriminator="type")]] = Field(
        default=[], max_length=128
    )
    tool_choice: Choice | Literal["auto", "none", "required"] = "auto"
    parallel_tool_calls: bool | None = None
    include: list[str] | None = None
    previous_response_id: str | None = None
    store: bool | None = None
    stream: bool | None = None
    background: bool | None = None
    max_output_tokens: int | None = Field(default=None, ge=1, le=10**9)
    max_tool_calls: int | None = Field(default=None, ge=0, le=10**9)
    metadata: dict[str, str] | None = Field(default=None, max_length=16)
    text: _Text = _Text()
    conversation: Any = None
    prompt: Any = None
    moderation: Any = None

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, body: Any) -> Any:
        return (
            {name: value for name, value in body.items() if value is not None}
            if isinstance(body, dict)
            else body
        )

    @property
    def items(self) -> list[Item]:
        return [Item(content=self.input)] if isinstance(self.input, str) else self.input

    @property
    def code_tool(self) -> CodeTool | None:
        return next((tool for tool in self.tools if isinstance(tool, CodeTool)), None)
