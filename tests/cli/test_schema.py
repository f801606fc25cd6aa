import re

from tests.cli.commands import run_json
from tests.config.folders import SAMPLE


def test_a_files_schema_has_its_keys_and_the_folders_names():
    _, schema = run_json("schema", SAMPLE, "--file", "domain")
    definitions = schema["$defs"]
    root = definitions[schema["$ref"].rpartition("/")[2]]
    assert (root["required"], root["additionalProperties"]) == (["domain"], False)
    assert "fieldPolicies" in root["properties"]
    assert "pd:hr" in definitions["FieldPolicy"]["properties"]["allow"]["items"]["examples"]


def test_the_whole_schema_has_every_file_and_no_dangling_reference():
    _, schema = run_json("schema")
    assert len(schema["anyOf"]) == 5
    assert set(re.findall(r"#/\$defs/([\w-]+)", str(schema))) == schema["$defs"].keys()
