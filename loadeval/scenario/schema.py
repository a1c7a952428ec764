"""The scenario's JSON Schema, for editors."""

import msgspec

from loadeval.scenario.gate import Gate
from loadeval.scenario.root import Scenario


def json_schema() -> dict[str, object]:
    def written_as(kind: type) -> dict[str, object]:
        return {"type": "string" if kind is Gate else ["string", "number"]}

    schema = msgspec.json.schema(Scenario, schema_hook=written_as)
    # A target that names no kind is an HTTP one.
    schema["$defs"]["HttpTarget"]["required"].remove("kind")
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}
