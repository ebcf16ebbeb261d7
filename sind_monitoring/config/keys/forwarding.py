"""`monitoring.remoteWrite`, `lokiPush` and `alertmanager`. No message repeats what might be a credential."""

import ipaddress
import os
import re
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import urlsplit

from sind_monitoring.config.document import Field
from sind_monitoring.config.files import decode, read_file
from sind_monitoring.config.model import Destination
from sind_monitoring.errors import InputError
from sind_monitoring.text import quoted

KEYS = ("url", "labels", "tenant", "username", "password", "token", "caFile")

# Loki takes 15 labels, of which a line has 6 already.
MAX_LABELS = 8
MAX_VALUE = 1024
MAX_CREDENTIAL = 16 * 1024

_OWN_LABELS = ("realm", "cluster", "node", "role", "job", "instance", "unit", "level", "job_id")
_ALERT_LABELS = ("alertname", "severity")
_NAME = re.compile(r"[A-Za-z_]\w{0,127}", re.ASCII)
_PRINTABLE = re.compile(r"[!-~]+")
_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----")
_EXPORT_IT = "export it before this command"


def read_destination(field: Field, base: Path, *, alerts: bool = False) -> Destination | None:
    """Reads a forwarding target. With `alerts` it is an Alertmanager, whose URL loses its API's path."""
    if not field.given:
        return None
    if not field.is_map:
        return Destination(_url(field, alerts))
    keys = field.fields(*KEYS)
    url = _url(keys["url"], alerts)
    if keys["token"].given and (keys["username"].given or keys["password"].given):
        field.fail("it has both a token and a login", "keep token, or username and password")
    if keys["username"].given != keys["password"].given:
        field.fail("username and password go together", "give both, or use token")
    if keys["caFile"].given and not url.startswith("https:"):
        keys["caFile"].fail("the url does not start with https", "change it, or remove caFile")
    secret = keys["token"] if keys["token"].given else keys["password"]
    return Destination(
        url=url,
        labels=_labels(keys["labels"], _OWN_LABELS + _ALERT_LABELS if alerts else _OWN_LABELS),
        tenant=_word(keys["tenant"], forbidden="") if keys["tenant"].given else "",
        username=_word(keys["username"], forbidden=":") if keys["username"].given else "",
        variable=_variable(secret) if secret.given else "",
        certificates=_certificates(keys["caFile"], base) if keys["caFile"].given else "",
    )


def credential(key: str, destination: Destination, environment: Mapping[str, str]) -> str:
    """The password or token of the destination at `monitoring.<key>`."""
    value = environment.get(destination.variable, "").strip()
    where = f"monitoring.{key}.{'password' if destination.username else 'token'}"
    if not value:
        raise InputError(f"{where}: {_unset(destination.variable)}", _EXPORT_IT)
    if len(value) > MAX_CREDENTIAL or not (value.isprintable() and (destination.username or value.isascii())):
        raise InputError(f"{where}: its variable holds several lines, or what HTTP cannot carry", "check it")
    return value


def _unset(variable: str) -> str:
    # A name that is not in capitals may be the credential itself, written there by mistake.
    name = f"the variable {variable}" if variable.isupper() else "the variable that it names"
    return f"{name} is empty or not set"


def _variable(field: Field) -> str:
    name = field.pairs("").get("env") if field.is_map and len(field.pairs("")) == 1 else None
    if name is None or not isinstance(name.item.data, str) or not _NAME.fullmatch(name.item.data):
        field.fail("it must name a variable of the environment that holds the value", "write {env: NAME}")
    return name.item.data


def _text(field: Field, wanted: str) -> str:
    """Given in place, or as {env: NAME}."""
    if not field.is_map:
        return field.word(wanted)
    variable = _variable(field)
    return os.environ.get(variable, "").strip() or field.fail(_unset(variable), _EXPORT_IT)


def _word(field: Field, forbidden: str) -> str:
    word = _text(field, "one word, or {env: NAME}")
    if len(word) > MAX_VALUE or not _PRINTABLE.fullmatch(word) or any(mark in word for mark in forbidden):
        field.fail(
            "it cannot stand in an HTTP header", f"use ASCII without blanks{forbidden and ' or colons'}"
        )
    return word


def _url(field: Field, alerts: bool) -> str:
    example = f"such as https://{'alerts.example.org:9093' if alerts else 'mimir.example.org/api/v1/push'}"
    url = _text(field, f"a URL {example}")
    try:
        parts = urlsplit(url)
        sound = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        sound = False
    if "@" in url or "?" in url or "#" in url:
        field.fail(
            "the URL has a login or a query, which anybody could read", "use password, token or labels"
        )
    if (
        not sound
        or len(url) > MAX_VALUE
        or not re.fullmatch(r"\w+://[\w.:\[\]-]+(/([\w.~/:+,=!$&*;()-]|%[0-9a-fA-F]{2})*)?", url, re.ASCII)
    ):
        field.fail("this is not a URL of HTTP", f"write one {example}")
    if alerts:
        parts = parts._replace(path=re.sub(r"(/api/v[12](/alerts)?)?/*$", "", parts.path))
    elif not parts.path.strip("/"):
        field.fail("the URL has no path", "add the store's, such as /api/v1/write or /loki/api/v1/push")
    if is_local(parts.hostname or ""):
        field.fail(
            "that host would be the collector's own container", "give an address that containers reach"
        )
    return parts.geturl()


def is_local(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host.rstrip(".").rpartition(".")[2] == "localhost"
    return address.is_loopback or address.is_unspecified


def _labels(field: Field, own: tuple[str, ...]) -> dict[str, str]:
    labels = {}
    for name, entry in field.pairs("a map such as {run: nightly}").items():
        if not _NAME.fullmatch(name) or name.startswith("__"):
            entry.fail(
                f"{quoted(name)} cannot name a label", 'start with a letter, then use digits and "_" too'
            )
        if name in own:
            entry.fail(f'sind sets the label "{name}" itself', f"use another name, such as ci_{name}")
        labels[name] = _text(entry, "one text, or {env: NAME}")
        if len(labels[name]) > MAX_VALUE or not labels[name].isprintable():
            entry.fail(f"a label's value is one line of up to {MAX_VALUE} characters", "shorten it")
    if len(labels) > MAX_LABELS:
        field.fail(f"there are {len(labels)} labels", f"use at most {MAX_LABELS}")
    return labels


def _certificates(field: Field, base: Path) -> str:
    """Only the certificates, in case the file holds a private key too."""
    import ssl

    path = base / os.path.expanduser(field.word("the path of a PEM file"))
    with field.blamed():
        text = decode(read_file(path), str(path), "replace")
    found = "".join(f"{one}\n" for one in _CERTIFICATE.findall(text))
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=found)
    except (ssl.SSLError, ValueError, TypeError):
        field.fail("the file holds no valid certificate", "give the authority's, in PEM form")
    return found
