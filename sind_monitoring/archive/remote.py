"""Prometheus's remote read and write. Unlike PromQL, they carry the mark that ends a series."""

import math
from array import array
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

import cramjam
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from sind_monitoring.archive.format import Series, Value
from sind_monitoring.errors import SindError
from sind_monitoring.realm.service_client import ServiceClient

TIMEOUT_SECONDS = 120

# One particular NaN. Values stay bit patterns here, because passing through a float may change a NaN.
_END = 0x7FF0000000000002
_BITS: dict[Value, int] = {
    None: _END,
    "NaN": 0x7FF8000000000001,
    "Infinity": 0x7FF0000000000000,
    "-Infinity": 0xFFF0000000000000,
}
_WORDS = {bits: word for word, bits in _BITS.items()}

# The fields that we use of the protocol's messages: name, number and type. A message's type is repeated.
_MESSAGES = {
    "Label": (("name", 1, "string"), ("value", 2, "string")),
    "Sample": (("bits", 1, "fixed64"), ("time", 2, "int64")),
    "Series": (("labels", 1, "Label"), ("samples", 2, "Sample")),
    "Batch": (("series", 1, "Series"),),
    "Equality": (("name", 2, "string"), ("value", 3, "string")),
    "Query": (("start", 1, "int64"), ("end", 2, "int64"), ("matchers", 3, "Equality")),
    "ReadRequest": (("queries", 1, "Query"),),
    "ReadResponse": (("results", 1, "Batch"),),
}


def read(client: ServiceClient, cluster: str, start: int, end: int) -> Iterator[Series]:
    """The cluster's samples between two times in milliseconds, both included."""
    query = {"start": start, "end": end, "matchers": [{"name": "cluster", "value": cluster}]}
    answer = _post(client, "read", _message("ReadRequest")(queries=[query]))
    for batch in _message("ReadResponse").FromString(bytes(cramjam.snappy.decompress_raw(answer))).results:
        for series in batch.series:
            if samples := list(series.samples):
                labels = {label.name: label.value for label in series.labels}
                yield Series(labels, [one.time for one in samples], values([one.bits for one in samples]))


def write(client: ServiceClient, batch: Iterable[Series]) -> None:
    request = _message("Batch")()
    for series in batch:
        labels = [{"name": name, "value": value} for name, value in sorted(series.metric.items())]
        add = request.series.add(labels=labels).samples.add
        for time, pattern in zip(series.timestamps, bits(series.values), strict=True):
            add(bits=pattern, time=time)
    _post(client, "write", request)


def values(patterns: list[int]) -> list[Value]:
    numbers = array("d", array("Q", patterns).tobytes())
    return [
        number if math.isfinite(number) else _WORDS.get(pattern, "NaN")
        for number, pattern in zip(numbers, patterns, strict=True)
    ]


def bits(given: list[Value]) -> list[int]:
    patterns = array("Q", array("d", [one if isinstance(one, float) else 0 for one in given]).tobytes())
    return [_BITS.get(one, pattern) for one, pattern in zip(given, patterns, strict=True)]


def _post(client: ServiceClient, endpoint: str, message: Any) -> bytes:
    reply = client.request(
        "prometheus",
        "POST",
        f"/api/v1/{endpoint}",
        body=bytes(cramjam.snappy.compress_raw(message.SerializeToString())),
        content_type="application/x-protobuf",
        timeout=TIMEOUT_SECONDS,
    )
    if not reply.ok:
        said = " ".join(reply.text.split())[:200]
        raise SindError(f"prometheus refuses to {endpoint} samples (status {reply.status}: {said})")
    return reply.body


@cache
def _message(name: str) -> Any:
    return message_factory.GetMessageClass(_pool().FindMessageTypeByName(name))


@cache
def _pool() -> descriptor_pool.DescriptorPool:
    file = descriptor_pb2.FileDescriptorProto(name="remote.proto", syntax="proto3")
    for name, fields in _MESSAGES.items():
        message = file.message_type.add(name=name)
        for field_name, number, kind in fields:
            field = message.field.add(name=field_name, number=number)
            if kind in _MESSAGES:
                field.type, field.type_name, field.label = field.TYPE_MESSAGE, kind, field.LABEL_REPEATED
            else:
                field.type, field.label = getattr(field, f"TYPE_{kind.upper()}"), field.LABEL_OPTIONAL
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return pool
