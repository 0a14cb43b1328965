"""Whatever a schema demands of a value, the stand-in for that value meets it."""

import json

import jsonschema
from hypothesis import given
from hypothesis import strategies as st

from offcut.host._proxy.schemas import OutputSchema

texts = st.builds(lambda word, times: word * times, st.sampled_from(["a", "é ", "line\n"]), st.integers(0, 300))
values = st.recursive(
    st.none() | st.integers() | texts,
    lambda inner: st.lists(inner, max_size=9) | st.dictionaries(st.sampled_from("abcdefghijklmnopq"), inner),
    max_leaves=40,
)


def schema_of(draw, value):
    """Some of the things that are true of `value`."""
    truths = [{}, {}, {"const": value}]
    if isinstance(value, str):
        truths += [{"type": "string", "minLength": len(value)}, {"maxLength": len(value)}, {"pattern": r"^[^\[]*$"}]
    if isinstance(value, list) and value:
        items = [schema_of(draw, item) for item in value]
        truths += [{"minItems": len(value)}, {"prefixItems": items}, {"contains": {"const": value[-1]}}]
    if isinstance(value, dict):
        closed = {
            "properties": {key: schema_of(draw, each) for key, each in value.items()},
            "additionalProperties": False,
        }
        truths += [closed, closed | {"required": list(value)}]
    truth = draw(st.sampled_from(truths))
    return draw(st.sampled_from([truth, {"anyOf": [{"type": "boolean"}, truth]}]))


@given(values, st.data())
def test_a_stand_in_is_valid_and_carries_its_note(value, data):
    declared = schema_of(data.draw, value)
    schema = OutputSchema(declared)
    jsonschema.validate(beginning := schema.beginning(value), declared)
    if (noted := schema.with_note(beginning, "the note")) is not None:
        jsonschema.validate(noted, declared)
        assert "the note" in json.dumps(noted)


def test_it_grows_only_where_the_schema_asks():
    link = {"type": "string", "format": "uri"}
    row = {"type": "object", "properties": {"link": link}, "required": ["link", "body"]}
    declared = {"properties": {"rows": {"items": row, "minItems": 3}}, "additionalProperties": False}
    value = {"rows": [{"link": "file:///" + "a" * 99, "body": "b" * 9000}] * 500}
    rows = OutputSchema(declared).beginning(value)["rows"]
    assert len(rows) == 4 and rows[0]["link"] == value["rows"][0]["link"] and len(rows[0]["body"]) < 99


def test_the_note_spares_what_the_model_must_copy():
    closed = {"additionalProperties": False}
    row = closed | {"properties": {"title": {}, "id": {}}}
    schema = OutputSchema(closed | {"properties": {"items": {"items": row}, "next_cursor": {}}})
    beginning = schema.beginning({"items": [{"title": "a", "id": "7"}] * 500, "next_cursor": "eyJw"})
    assert schema.with_note(beginning, "note") == {"items": [{"title": "a\nnote", "id": "7"}], "next_cursor": "eyJw"}


def test_a_map_of_numbers_has_the_note_as_a_key():
    schema = OutputSchema({"additionalProperties": {"type": "integer"}})
    assert schema.with_note({"a": 1}, "note") == {"a": 1, "note": 1}
