"""Generates the config's JSON Schema from its types: `python -m gxeflow.config.schema`."""

import json
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue

from gxeflow.config.dataset import QcConfig
from gxeflow.config.parsing import get_type_adapter, list_config_keys
from gxeflow.config.ranking import CrossesConfig, RankingKeys
from gxeflow.config.study import DatasetKeys, StudyKeys


class _SchemaGenerator(GenerateJsonSchema):
    def dataclass_schema(self, schema: Any) -> JsonSchemaValue:
        """Allow only a section's config keys, or its shorthand."""
        section, result = schema["cls"], super().dataclass_schema(schema)
        result["properties"] = {key: result["properties"][key] for key in list_config_keys(section)}
        result["additionalProperties"] = False
        result["type"] = ["object", "string" if section.SHORTHAND_KEY else "null"]
        return result

    def list_schema(self, schema: Any) -> JsonSchemaValue:
        """One item stands for a list of one."""
        result = super().list_schema(schema)
        return {"anyOf": [result, result["items"]]}

    def tuple_schema(self, schema: Any) -> JsonSchemaValue:
        result = super().tuple_schema(schema)
        return {"anyOf": [result, result["items"]]}

    def tagged_union_schema(self, schema: Any) -> JsonSchemaValue:
        return {"anyOf": list(map(self.generate_inner, schema["choices"].values()))}


def generate_json_schema() -> JsonSchemaValue:
    """Return the schema. The keys of each model and scheme are in their registries instead."""
    sections = StudyKeys, DatasetKeys, QcConfig, RankingKeys, CrossesConfig
    inputs: Any = [(cls, "validation", get_type_adapter(cls).core_schema) for cls in sections]
    references, definitions = _SchemaGenerator().generate_definitions(inputs)
    study, dataset, qc, ranking, crosses = references.values()
    definitions_by_name = {str(name): definition for name, definition in definitions.items()}
    study_keys, dataset_keys = (
        definitions_by_name[cls.__name__]["properties"] for cls in sections[:2]
    )
    # These are `RawKeys` in the types, since they are merged before they are validated.
    study_keys["datasets"]["additionalProperties"] = dataset
    study_keys["qc"] = qc
    study_keys["schemes"]["type"] = ["object", "array", "string"]
    for keys in study_keys, dataset_keys:
        keys["ranking"] = {"anyOf": [{"type": "boolean"}, ranking]}
        keys["crosses"] = {"anyOf": [{"type": "boolean"}, crosses]}
    return study | {"$defs": definitions}


if __name__ == "__main__":
    print(json.dumps(generate_json_schema(), indent=1))
