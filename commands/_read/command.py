"""From a reference to the stream that is to be read."""

from collections.abc import Callable

import attrs

from ...catalog import SELECTIONS, STORE, Module, Request, command
from ...delivery import Channel, OmittedOutput, Output, Record, Store, StoredStream, to_bytes, to_text
from ...scopes import UsageError
from .._references import resolve_reference
from .arguments import ReadArguments
from .reading import Reading

DEFAULT_TOKENS = 4000


class Read:
    def __init__(self, store: Store, render: Callable[[str, str], OmittedOutput]) -> None:
        self._store = store
        self._render = render

    @command(read_only=True, observe_read=True, default_tokens=DEFAULT_TOKENS)
    def read(self, arguments: ReadArguments, request: Request) -> Output:
        """Read stored output by reference: a range of lines, its end, the lines that match, or a part of JSON.

        A page fits the budget and ends with the command for the next one.
        On the command line, --raw gives the exact bytes all at once.
        """
        record = self._store.open(request.scope, resolve_reference(arguments.reference, self._store, request))
        stdout, stderr = self._streams(record, request.channel)
        if not arguments.clean:
            return self._page(record, stdout, stderr, arguments, request)
        from ...delivery import cleaned  # Not at the top: other reads would pay for it.

        with cleaned(stdout, request.cancellation) as stdout, cleaned(stderr, request.cancellation) as stderr:
            return self._page(record, stdout, stderr, arguments, request)

    def _page(
        self, record: Record, stdout: StoredStream, stderr: StoredStream, arguments: ReadArguments, request: Request
    ) -> Output:
        def reading(of_stderr: bool) -> Reading:
            asked = attrs.evolve(arguments, reference=record.reference, stderr=of_stderr)
            stream = stderr if of_stderr else stdout
            if arguments.query is not None:
                stream = _queried(stream, arguments.query, request.channel)
            return Reading(record, stream, asked, Read.read)

        budget = request.budget
        if budget.raw:
            return reading(arguments.stderr).stream_to(request)
        if budget.channel.assumed and record.max_tokens:
            budget = budget.at_most(record.max_tokens)
        if arguments.stderr or (stderr.size and not stdout.size):
            return reading(of_stderr=True).page(budget, request.cancellation).output
        is_search = arguments.grep is not None
        unread = "not searched: --stderr" if is_search else f"--stderr has {stderr.last_line} lines"
        page = reading(of_stderr=False).page(budget, request.cancellation, unread if stderr.size else "")
        if page.is_empty and is_search and stderr.size and not arguments.has_range and arguments.query is None:
            # Nothing in stdout matches, and the reader may not know which stream has it.
            return reading(of_stderr=True).page(budget, request.cancellation).output
        return page.output

    def _streams(self, record: Record, channel: Channel) -> tuple[StoredStream, StoredStream]:
        """The channel learns the secrets that they hold."""
        if not record.change_selection:
            channel.learn_secrets(record.secrets)
            return record.stdout, record.stderr
        rendered = self._render(record.module, record.change_selection)
        channel.learn_secrets(lambda: rendered.secrets)
        return (
            StoredStream.of(to_bytes(rendered.stdout), rendered.stdout_kind, rendered.source_row or 1),
            StoredStream.of(to_bytes(rendered.stderr), rendered.stderr_kind),
        )


def _queried(stream: StoredStream, expression: str, channel: Channel) -> StoredStream:
    from ...delivery import JsonQuery, without_colours  # Not at the top: other reads would pay for it.

    query = JsonQuery(expression)
    if stream.size > query.LARGEST_BYTES or stream.lost:
        cause = "its middle is lost" if stream.lost else f"it is over {query.LARGEST_BYTES} bytes"
        raise UsageError(f"cannot query this output: {cause}; search it with --grep")
    # The filter comes first, since it may know a secret by its key, which a query can leave out.
    answer = query.answer(channel.filtered(without_colours(to_text(stream.read()))))
    return StoredStream.of(to_bytes(answer), "json" if answer.startswith(("[\n", "{\n")) else "")


MODULE = Module("read", service=Read, requires=[STORE, SELECTIONS], commands=[Read.read])
