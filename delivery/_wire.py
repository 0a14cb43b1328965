"""The JSON form of outputs and results."""

from collections.abc import Mapping
from typing import Any

import orjson

from ._output import OmittedOutput, Output, Reference, Result
from ._text import escape_unsendable


def to_json(value: Output | Result, data: Mapping[str, object] | None = None) -> bytes:
    r"""Write a value as one line of JSON. NUL and bytes that are not UTF-8 appear as `\xNN`; a plan is left out.

    `data` has more members for it, none of which replaces one of the value's own.
    """
    document = _streams(value) | {"exitCode": value.exit_code} | _if_set(failureClass=value.failure_class)
    if isinstance(value, Result):
        document["references"] = [_reference(reference) for reference in value.references]
    elif omitted := value.omitted_output:
        kinds = _if_set(stdoutKind=omitted.stdout_kind, stderrKind=omitted.stderr_kind)
        document["omittedOutput"] = _streams(omitted) | kinds
    more = {name: each for name, each in (data or {}).items() if name not in document}
    return orjson.dumps(document | more, option=orjson.OPT_APPEND_NEWLINE)


def _streams(value: Output | Result | OmittedOutput) -> dict[str, Any]:
    return {"stdout": escape_unsendable(value.stdout), "stderr": escape_unsendable(value.stderr)}


def _if_set(**fields: str) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value}


def _reference(reference: Reference) -> dict[str, Any]:
    return {
        "id": reference.id,
        "stdoutBytes": reference.stdout_bytes,
        "stderrBytes": reference.stderr_bytes,
        "stdoutShown": reference.stdout_shown,
        "stderrShown": reference.stderr_shown,
        "lostBytes": reference.lost_bytes,
    } | ({"shared": True} if reference.shared else {})
