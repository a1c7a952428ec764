"""The scenario's JSON Schema, for editors."""

from typing import Any

import msgspec

from loadeval.scenario.gate import Gate
from loadeval.scenario.root import Scenario


def json_schema() -> dict[str, Any]:
    def written_as(kind: type) -> dict[str, Any]:
        return {"type": "string" if kind is Gate else ["string", "number"]}

    schema = msgspec.json.schema(Scenario, schema_hook=written_as)
    schema["$defs"]["HttpTarget"]["required"].remove("kind")  # it is the default
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}
