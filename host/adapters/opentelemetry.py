"""Offcut for OpenTelemetry: `Host(on_completed=Telemetry())`."""

from __future__ import annotations

import time
from typing import final

from opentelemetry import metrics, trace

from ... import __version__
from .._core.events import CallCompleted

__all__ = ["Telemetry"]

_SECONDS = (0.005, 0.025, 0.1, 0.5, 1, 2.5, 10, 30, 60, 300, 1800)


@final
class Telemetry:
    """A listener for `on_completed` that makes a span and metrics of each call. They hold no output and no argument."""

    def __init__(
        self, tracer_provider: trace.TracerProvider | None = None, meter_provider: metrics.MeterProvider | None = None
    ) -> None:
        """By default it uses the global providers."""
        self._tracer = trace.get_tracer("offcut", __version__, tracer_provider)
        meter = metrics.get_meter("offcut", __version__, meter_provider)
        self._duration = meter.create_histogram(
            "offcut.call.duration", "s", "How long calls take", explicit_bucket_boundaries_advisory=_SECONDS
        )
        self._tokens = meter.create_counter("offcut.tokens", "{token}", "Estimated tokens, produced and delivered")
        self._bytes = meter.create_counter("offcut.bytes", "By", "Bytes, produced and delivered")

    def __call__(self, event: CallCompleted) -> None:
        """The span is a child of the caller's current one."""
        # A name that is refused may be anything that a model has written, and would make a series of its own.
        command = "(refused)" if event.failure_class == "usage" and not event.args else event.command
        labels = {"offcut.command": command}
        labels |= {"offcut.kind": event.kind} if event.kind else {}
        labels |= {"error.type": event.failure_class} if event.failure_class else {}
        self._duration.record(event.duration, labels)
        for stage, tokens, size in (
            ("produced", event.produced_tokens, event.produced_bytes),
            ("delivered", event.delivered_tokens, event.delivered_bytes),
        ):
            self._tokens.add(tokens, labels | {"offcut.stage": stage})
            self._bytes.add(size, labels | {"offcut.stage": stage})
        self._make_span(event, labels)

    def _make_span(self, event: CallCompleted, labels: dict[str, str]) -> None:
        end = time.time_ns()
        attributes = {
            **labels,
            "offcut.scope": event.scope.name,
            "offcut.exit_code": event.exit_code,
            "offcut.references": [reference.id for reference in event.references],
            "offcut.produced.bytes": event.produced_bytes,
            "offcut.produced.tokens": event.produced_tokens,
            "offcut.delivered.bytes": event.delivered_bytes,
            "offcut.delivered.tokens": event.delivered_tokens,
        }
        name, start = f"offcut {labels['offcut.command']}", end - round(event.duration * 1e9)
        span = self._tracer.start_span(name, attributes=attributes, start_time=start)
        if event.failure_class:  # A status that is the command's own, as of a failed test, is no error of the call.
            span.set_status(trace.StatusCode.ERROR, event.failure_class)
        span.end(end)
