"""What `read` takes."""

from typing import Annotated

import attrs

from ...catalog import Option, Positional
from .._span import Span, parse_lines, parse_span

_MAX_CONTEXT = 1000


@attrs.frozen(eq=False)
class ReadArguments:
    reference: Annotated[str, Positional("A reference such as oc_1a2b3c4d, a session's name, or last", metavar="REF")]
    stderr: Annotated[bool, Option("Read stderr, not stdout")] = False
    numbered: Annotated[bool, Option("Number the lines", "-n")] = False
    lines: Annotated[
        Span | None,
        Option("Lines A-B, counting from 1; A- reads to the end", metavar="A-B", parse=parse_lines, group="range"),
    ] = None
    bytes: Annotated[
        Span | None, Option("The bytes at offsets A-B, counting from 0", metavar="A-B", parse=parse_span, group="range")
    ] = None
    tail: Annotated[int | None, Option("The last N lines", minimum=0, group="range")] = None
    from_: Annotated[int, Option("Begin inside a long line, as the page before says", metavar="OFFSET", minimum=0)] = 0
    grep: Annotated[str | None, Option("Only the lines that match, numbered; (?i) ignores case", metavar="REGEX")] = (
        None
    )
    context: Annotated[
        int | None, Option("Lines to show around each match", "-C", "--context", minimum=0, maximum=_MAX_CONTEXT)
    ] = None
    query: Annotated[
        str | None, Option("Read the result of this JMESPath expression on stored JSON", metavar="EXPR")
    ] = None
    clean: Annotated[bool, Option("Read what a terminal would show, without colours and redrawn frames")] = False

    def __attrs_post_init__(self) -> None:
        if self.context is not None and self.grep is None:
            raise ValueError("context (-C) goes with --grep")

    @property
    def has_range(self) -> bool:
        return bool(self.lines or self.bytes) or self.tail is not None
