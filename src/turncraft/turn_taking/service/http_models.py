"""The bodies of the HTTP API, and their limits."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

MAX_BODY_BYTES = 4 * 2**20
MAX_EVENT_COUNT = 1000
MAX_IDENTIFIER_LENGTH = 200


def validate_identifier(identifier: str) -> str:
    """Return `identifier`, unless the analysis would read it as another one."""
    if not identifier.isprintable() or identifier != identifier.strip():
        raise ValueError("must be printable, without white space at either end")
    return identifier


Identifier = Annotated[
    str, Field(min_length=1, max_length=MAX_IDENTIFIER_LENGTH), AfterValidator(validate_identifier)
]
Int64 = Annotated[int, Field(ge=-(2**63), lt=2**63)]
Seconds = Annotated[float, Field(description="Seconds, on one clock for the whole session.")]


class RequestBody(BaseModel):
    model_config = ConfigDict(
        strict=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True
    )


class StartRequest(RequestBody):
    """An omitted field takes its value from the options of `turncraft serve`."""

    task: Identifier | Int64 | None = None
    """Selects the reference solutions."""
    student: Identifier | Int64 | None = None
    """A pseudonym. It gives the student the same timing style and rate in every session."""
    seed: Int64 | None = None
    """With the session's name, it determines the random draws."""
    explore: bool = False
    """Whether to draw a random timing style and rate."""
    reply_within: Annotated[float, Field(ge=0)] | None = None
    """Seconds within which a student's message gets a move. Null leaves replies to the client."""


class Event(RequestBody):
    """Any other field is a new value of one of the policy's extra features."""

    model_config = ConfigDict(extra="allow")

    time: Seconds
    actor: Literal["student", "tutor"]
    event: Literal["typing", "message", "edit", "status"]
    text: str | None = None
    """For an edit, the student's whole work."""
    distance: float | None = None
    """The distance from the solution, in place of `text`."""
    order: float | None = None
    """Distinguishes equal events, which are otherwise applied once."""


class DecisionRequest(RequestBody):
    time: Seconds
    available: bool = True
    """False if the platform rules a move out at this tick."""


class StartResponse(BaseModel):
    policy_id: str
    tick: float = Field(description="Seconds between two requests for a decision.")


class DecisionResponse(BaseModel):
    speak: bool = Field(description="Whether to begin a move now.")
    probability: float = Field(description="The probability of speaking, after all guards.")
    state: dict[str, str] = Field(description="The label of each feature.")
    reason: str = Field(description='The guard that determined the probability, or "policy".')


class EmptyResponse(BaseModel):
    pass


class HealthResponse(BaseModel):
    status: Literal["ok"]
    policy_id: str = Field(description="The policy of new sessions.")


class ErrorResponse(BaseModel):
    detail: str
