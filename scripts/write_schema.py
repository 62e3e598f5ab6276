"""Print the JSON Schema of the records: python scripts/write_schema.py > docs/records.schema.json"""

import json

from pydantic.json_schema import models_json_schema

from casa.bus import Audio, Yaw
from casa.records import RECORD_TYPES

_, schema = models_json_schema([(kind, "validation") for kind in (*RECORD_TYPES.values(), Audio, Yaw)])
print(json.dumps(schema, indent=1))
