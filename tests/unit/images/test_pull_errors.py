"""Wordings that a registry double on loopback cannot provoke."""

import pytest

from sind_monitoring.engine.images.facts import RegistryUnreachable
from sind_monitoring.engine.images.pull import classify

GET = 'Get "https://registry.example/v2/"'


@pytest.mark.parametrize(
    "cause",
    [
        f"{GET}: dial tcp: lookup registry.example on 192.0.2.1:53: no such host",
        f"{GET}: net/http: request canceled while waiting for connection (Client.Timeout exceeded)",
        f"{GET}: context deadline exceeded",
        f"{GET}: dial tcp [2001:db8::1]:443: connect: permission denied",
        f"{GET}: x509: certificate signed by unknown authority",
        f"{GET}: Forbidden",
        f"{GET}: EOF",
        f"failed to do request: {GET}: net/http: timeout awaiting response headers",
        "error parsing HTTP 403 response body: invalid character '<' looking for beginning of value",
        'failed to resolve "a:1": unexpected status from HEAD request to https://r/v2/: 403 Forbidden',
        "pulling from host r failed with status code [manifests 1]: 403 Forbidden",
        "failed to authorize: failed to fetch anonymous token: unexpected status: 403 Forbidden",
        'failed to do request: Head "https://r/v2/a/manifests/1": Forbidden',
    ],
)
def test_no_way_to_the_registry(cause):
    assert isinstance(classify("a:1", cause, begun=False), RegistryUnreachable)
    assert not isinstance(classify("a:1", cause, begun=True), RegistryUnreachable)


@pytest.mark.parametrize(
    ("reference", "cause", "remedy"),
    [
        ("a:1", 'failed to resolve reference "a:1": a:1: not found', "name and tag"),
        ("a:1", "no matching manifest for linux/riscv64 in the manifest list entries", "name and tag"),
        ("a:1", "pull access denied for a, repository does not exist", "docker login"),
        ("a:1", "unexpected status from HEAD request to https://r/v2/a: 401 Unauthorized", "docker login"),
        ("a:1", "unexpected status from GET request: 403 Forbidden\ndenied: no access", "docker login"),
        ("a:1", "unexpected status from GET request: 429 Too Many Requests", "rate limit"),
        ("tls:1", "manifest for tls:1 not found: manifest unknown", "name and tag"),
        ("denied:1", "manifest for denied:1 not found", "name and tag"),
        ("d:1", "pull access denied for d", "docker login"),
        ("d", "pull access denied for d", "docker login"),
    ],
)
def test_an_answer_of_the_registry(reference, cause, remedy):
    error = classify(reference, cause, begun=False)
    assert not isinstance(error, RegistryUnreachable)
    assert remedy in str(error).rpartition("; ")[2]
