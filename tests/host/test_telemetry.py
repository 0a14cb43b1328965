"""The completion event, and the adapter for it on the real OpenTelemetry SDK."""

import pytest
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.trace import StatusCode

from offcut.delivery import Budget
from offcut.delivery._values.meter import estimate_tokens
from offcut.host import BlockingHost, Host
from offcut.host.adapters.opentelemetry import Telemetry
from offcut.scopes import Retained
from support.common import numbers

LONG = ["run", "-c", "seq 9000; sleep 0.2; exit 3 # zebrafish"]


def test_the_event_has_the_sizes():
    events = []
    with BlockingHost(scope=Retained("a"), on_completed=events.append) as host:
        result = host.run(LONG, budget=Budget(300))
        host.run(["run", "--", "echo", "hi"])
    long, short = events
    assert (long.command, long.subject, long.scope, long.kind) == ("run", LONG[2], Retained("a"), "log")
    assert (long.exit_code, long.failure_class, long.references) == (3, "", result.references)
    assert (long.produced_bytes, long.delivered_bytes) == (len(numbers(9000)), len(result.stdout + result.stderr))
    assert long.produced_tokens == pytest.approx(estimate_tokens(numbers(9000)), rel=0.1)
    assert long.delivered_tokens == estimate_tokens(result.stdout) + estimate_tokens(result.stderr)
    assert (short.produced_bytes, short.delivered_bytes, short.kind, short.references) == (3, 3, "", ())


@pytest.mark.anyio
async def test_spans_and_metrics():
    exporter, reader, tracing = InMemorySpanExporter(), InMemoryMetricReader(), TracerProvider()
    tracing.add_span_processor(SimpleSpanProcessor(exporter))
    async with Host(on_completed=Telemetry(tracing, MeterProvider([reader]))) as host:
        with tracing.get_tracer("agent").start_as_current_span("turn"):
            result = await host.run(LONG)
        await host.run(["run", "--", "sleep", "9"], timeout=0.1)
        await host.run(["zebrafish"])

    long, turn, late, refused = exporter.get_finished_spans()
    assert (long.name, long.parent.span_id, long.status.status_code) == (
        "offcut run",
        turn.context.span_id,
        StatusCode.UNSET,
    )
    assert long.end_time - long.start_time >= 0.2e9 and long.attributes["offcut.produced.bytes"] == len(numbers(9000))
    assert (
        long.attributes["offcut.references"] == (result.references[0].id,) and long.attributes["offcut.exit_code"] == 3
    )
    assert (late.status.status_code, late.attributes["error.type"]) == (StatusCode.ERROR, "timeout")
    assert "zebrafish" not in long.to_json() + refused.to_json()

    [scope] = reader.get_metrics_data().resource_metrics[0].scope_metrics
    points = {metric.name: metric.data.data_points for metric in scope.metrics}
    assert sum(point.count for point in points["offcut.call.duration"]) == 3
    for unit in ("bytes", "tokens"):
        of_logs = [point for point in points[f"offcut.{unit}"] if point.attributes.get("offcut.kind") == "log"]
        assert {point.attributes["offcut.stage"]: point.value for point in of_logs} == {
            stage: long.attributes[f"offcut.{stage}.{unit}"] for stage in ("produced", "delivered")
        }
