"""Whether the process lives, and whether it can store a delivery."""

from fastapi import APIRouter
from fastapi.responses import JSONResponse
from sqlalchemy import select
from sqlalchemy.exc import SQLAlchemyError

from workers.store.database import Database
from workers.store.records import Job


async def alive() -> JSONResponse:
    return JSONResponse({"status": "ok"})


def health_routes(database: Database) -> APIRouter:
    router = APIRouter()
    router.get("/healthz")(alive)

    @router.get("/readyz")
    def ready() -> JSONResponse:
        """The broker is left out: intake does not need it."""
        try:
            with database.read() as session:
                session.execute(select(Job.id).limit(1))
        except SQLAlchemyError:
            return JSONResponse({"error": "The database cannot be reached."}, 503)
        return JSONResponse({"status": "ok"})

    return router
