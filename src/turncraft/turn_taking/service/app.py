"""The HTTP application of `turncraft serve`."""

import asyncio
import logging
import os
from collections.abc import AsyncIterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Annotated, Any

from fastapi import Body, FastAPI, HTTPException, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from sqlalchemy import Engine, select
from sqlalchemy.exc import SQLAlchemyError

from turncraft.errors import InputError
from turncraft.turn_taking.service import http_models as models
from turncraft.turn_taking.service.access import AccessControlMiddleware
from turncraft.turn_taking.service.database import (
    POOL_SIZES,
    TIMEOUT_SECONDS,
    create_database_engine,
    describe_error,
)
from turncraft.turn_taking.service.request_queue import RequestQueue
from turncraft.turn_taking.service.session import JsonObject, SessionConflictError, SessionRequest
from turncraft.turn_taking.service.store import SessionStore
from turncraft.turn_taking.service.tables import POLICIES

# Workers are new processes, and read their `ServiceSettings` from this environment variable.
SETTINGS_VARIABLE = "TURNCRAFT_WORKER_SETTINGS"
_ERROR_RESPONSES: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": models.ErrorResponse, "description": "Rejected. Nothing has changed."},
    503: {"model": models.ErrorResponse, "description": "Unavailable. Send the request again."},
}
_logger = logging.getLogger("uvicorn.error")


class ServiceSettings(BaseModel):
    """The arguments of `SessionStore` and `AccessControlMiddleware`."""

    database: str
    policy_id: str
    defaults: JsonObject = {}
    keeps_code: bool = False
    keeps_messages: bool = False
    allowed_hosts: list[str] = []
    token: str | None = None


def create_worker_app() -> FastAPI:
    """Return the application for the settings in `SETTINGS_VARIABLE`."""
    return create_app(ServiceSettings.model_validate_json(os.environ[SETTINGS_VARIABLE]))


def create_app(settings: ServiceSettings) -> FastAPI:
    """Return the application. The database must have the current schema, and the policy."""
    engine = create_database_engine(settings.database)
    store = SessionStore(
        engine, settings.policy_id, settings.defaults, settings.keeps_code, settings.keeps_messages
    )
    executor = create_executor(engine)
    queue = RequestQueue(store, executor)

    async def apply_request(request: SessionRequest) -> JSONResponse:
        return JSONResponse(await wait_for_result(queue.submit_request(request)))

    @asynccontextmanager
    async def close_connections(_: FastAPI) -> AsyncIterator[None]:
        yield
        engine.dispose()

    app = FastAPI(
        title="turncraft",
        summary="Decides when a tutor should speak. Any request is safe to send again.",
        version=version("turncraft"),
        # The documentation pages would run a third party's scripts on this origin.
        docs_url=None,
        redoc_url=None,
        lifespan=close_connections,
        max_body_size=models.MAX_BODY_BYTES,
        responses=_ERROR_RESPONSES,
        exception_handlers={RequestValidationError: _report_invalid_fields},
        generate_unique_id_function=lambda route: route.name,
    )
    app.add_middleware(AccessControlMiddleware, settings.allowed_hosts, settings.token)

    @app.post("/sessions/{session}/decisions", response_model=models.DecisionResponse)
    async def make_decision(session: models.Identifier, body: models.DecisionRequest) -> Any:
        """Decide whether to begin a move. Request this once per tick."""
        return await apply_request(SessionRequest(session, "decision", vars(body)))

    @app.post("/sessions/{session}/events", response_model=models.EmptyResponse)
    async def observe_events(
        session: models.Identifier,
        events: Annotated[list[models.Event], Body(max_length=models.MAX_EVENT_COUNT)],
    ) -> Any:
        """Record all of the events, in order, or none of them."""
        arguments = [vars(event) | (event.model_extra or {}) for event in events]
        return await apply_request(SessionRequest(session, "events", arguments))

    @app.put("/sessions/{session}", response_model=models.StartResponse)
    async def start_session(
        session: models.Identifier, body: models.StartRequest | None = None
    ) -> Any:
        """Start a session. Without this request, its first event or decision starts it."""
        options = body.model_dump(exclude_unset=True) if body else {}
        return await apply_request(SessionRequest(session, "start", options))

    @app.post("/sessions/{session}/end", response_model=models.EmptyResponse)
    async def end_session(session: models.Identifier) -> Any:
        """End a session. Its log remains, and its name cannot be used again."""
        return await apply_request(SessionRequest(session, "end"))

    def query_database() -> None:
        with engine.connect() as connection:
            connection.execute(select(POLICIES.c.id).limit(1)).all()

    @app.get("/health", response_model=models.HealthResponse)
    async def check_health() -> Any:
        """Check that the database responds."""
        await wait_for_result(executor.submit(query_database))
        return {"status": "ok", "policy_id": settings.policy_id}

    return app


def create_executor(engine: Engine) -> ThreadPoolExecutor:
    """Return one thread for each connection of `engine`, for its blocking calls.

    More threads would compete for the connections, and the pool can starve a waiting thread.
    """
    return ThreadPoolExecutor(POOL_SIZES[engine.dialect.name])


async def wait_for_result[Result](future: Future[Result]) -> Result:
    """Return the result of a database call. Raise its input and database errors as HTTP errors."""
    try:
        async with asyncio.timeout(TIMEOUT_SECONDS):
            return await asyncio.wrap_future(future)
    except InputError as error:
        status = 409 if isinstance(error, SessionConflictError) else 422
        raise HTTPException(status, _escape_surrogates(str(error))) from None
    except SQLAlchemyError as error:
        detail = "The database is unavailable."
        _logger.error("%s %s", detail, describe_error(error))
    except TimeoutError:
        detail = (
            f"The request waited {TIMEOUT_SECONDS} s. The worker or its database is overloaded."
        )
        _logger.error(detail)
    raise HTTPException(503, f"{detail} Send the same request again.", {"Retry-After": "1"})


async def _report_invalid_fields(request: Request, error: RequestValidationError) -> JSONResponse:
    """Name each field. FastAPI's own handler echoes the input, and fails if that is NaN."""
    messages = []
    for item in error.errors()[:5]:
        path = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in item["loc"])
        messages.append(f"{path[1:]:.100}: {item['msg']}.")
    if isinstance(error.body, bytes):
        messages.append("Send the body with Content-Type: application/json.")
    return JSONResponse({"detail": _escape_surrogates(" ".join(messages))}, 422)


def _escape_surrogates(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()
