"""`drafthand schema`."""

import json
from typing import Annotated, Literal

import typer


def schema(
    name: Annotated[Literal["policy", "handoff"], typer.Argument(case_sensitive=False)],
) -> None:
    """Print the JSON Schema of the policy or of the handoff."""
    from workers.domain.schemas import handoff_schema, policy_schema

    print(json.dumps(policy_schema() if name == "policy" else handoff_schema(), indent=2))
