"""Finds credentials by their form, whatever their value."""

import re
from collections.abc import Iterator

MARK = "[redacted]"

# How the name of a secret ends. Slurm's are such as StoragePass and JobCompPass.
_PASSWORD = r"passw(?:or)?d|passphrase|(?:api|access|secret|private|auth|licen[cs]e|account)[-_. ]?key"
_VARIABLE = r"(?-i:_KEY(?:_BASE|_ID)?|\bPASS)"
KEY = rf"(?:{_PASSWORD}|(?<=[\w-])(?<!by)pass|(?<=[_-])pwd?|secret|token|credentials?|{_VARIABLE})"

_CONTINUED = r"\\[ \t\r]*(?:(?<=\s)#.{0,256})?\n"
_QUOTED = rf""""(?:{_CONTINUED}|\\.|[^"\n])*+"|'(?:''|[^'\n])*+'"""
# A word ends at a double quote, which may close a string of JSON.
_WORD = rf'\\"[^"\n]*\\"|(?:{_CONTINUED}|(?!\\")[^\s"])+|"\S+'
_ASSIGNED = rf"""["']?\]?[ \t]*(?:[-*+/:?]?=(?!=)>?)[ \t]*(?:{_CONTINUED}\s*)?"""
# YAML's block, with the lines that are indented below it.
_BLOCK = r"[|>][-+0-9]*[ \t]*\r?(?:\n[ \t]+[^\n]*)+"


def _forms(*patterns: str) -> list[re.Pattern[str]]:
    return [re.compile(pattern, re.IGNORECASE) for pattern in patterns]


# The group `secret` ends each of these.
_ANYWHERE = _forms(
    # A password may hold anything, even an @ or a slash. Digits before a slash are a port.
    r"://[^/\s:]{0,256}:(?!\d{1,5}(?:[/?#\s]|$))(?!\[redacted\]@)(?P<secret>[^\s\"<>]{1,512})(?=@[\w\[])",
    r"://(?P<secret>[^/\s:@\"<>]{1,2048})(?=(?::|:x-oauth-basic)?@)",
    r"(?<![\w.-])[\w.-]{1,64}:(?P<secret>[^\s/]{1,256})(?=@(?:tcp|unix)\()",
    r"[?&;](?:key|sig|signature|auth|jwt|pass|pwd|x-(?:amz|goog)-signature)=(?P<secret>[^&\s\"'<>]+)",
    r"/(?:hooks\.slack\.com/\w+|discord(?:app)?\.com/api/webhooks|webhookb2)/(?P<secret>[-\w/@]+)",
    r"(?:authorization|cookie)\\?[\"']?\]?[ \t]*[:=][ \t]*\[?\\?[\"']?"
    r"(?:(?:bearer|basic|token|digest|negotiate|apikey|splunk) +)?"
    r"(?P<secret>[^\s\"'\\](?:[^\r\n\"']|(?<==)\"[^\"\r\n]*\")*)",
    r"-----BEGIN [A-Z ]{0,32}PRIVATE KEY[A-Z ]{0,8}-----\s*(?P<secret>(?:(?!\s?-----END )[\s\S])+)",
    # The end of a job's output may begin within a key.
    r"\A(?P<secret>[a-z0-9+/=\r\n]+?)(?=\r?\n-----END [A-Z ]{0,32}PRIVATE KEY)",
    r"\bbearer +(?P<secret>[-\w.~+/]{16,}=*)",
    r"\bcurl\b[^\n]{0,512}? (?:-u *|--user[ =])[\"']?[^\s:]{0,256}:(?P<secret>[^\s\"']+)",
    rf"{KEY}{_ASSIGNED}(?P<secret>{_QUOTED}|{_WORD})",
    rf"{KEY}\\?[\"'][ \t]*:[ \t]*(?P<secret>{_QUOTED}|[^\s,}}]+)",
    rf"(?<!\S)--[-\w]{{0,64}}?{KEY}[ \t]+(?!-)(?P<secret>{_QUOTED}|\S+)",
    r"\bx-[-\w]{0,64}?(?:key|token|secret):[ \t]*(?P<secret>[^\s\"']+)",
)
# Slurm's lines have such as "_slurm_rpc_auth_token: attempt to ...", so in a log only some names count.
_IN_LOGS = _forms(
    rf"(?<!/)(?:{_PASSWORD}):[ \t]*(?P<secret>{_QUOTED}|\S+)",
    r"(?:token|secret):[ \t]*(?P<secret>(?=[^\s\d]{0,64}\d)[-\w.~+/=]{8,})(?![^\s,;\"'])",
)
_IN_FILES = _forms(
    rf"{KEY}[ \t]*:[ \t]*(?P<secret>{_BLOCK}|{_QUOTED}|\S[^\r\n]*)",
    rf"(?m:^)[ \t]*pass[ \t]*[:=][ \t]*(?P<secret>{_QUOTED}|\S+)",
    # netrc and msmtprc
    rf"(?m:^[ \t]*|\blogin \S+ +)password[ \t]+(?![=:])(?P<secret>{_QUOTED}|\S+)",
)
_WEB_TOKEN = re.compile(r"eyJ[\w-]{8,512}\.[\w-]{8,8192}\.[\w-]{8,}", re.ASCII)
_NAME = re.compile(r"[A-Za-z_.]+")
# A variable, a path, a call or a switch.
_NO_VALUE = re.compile(r"[$/~<{]|[\w.]+[(\[]|(?i:true|false|none|null|nil|yes|no|required|\d{0,5})\Z")
# Most lines have none of these, and are spared the patterns.
_HINT = re.compile(r"@|://|pass|pw|key|secret|token|cred|auth|cookie|bearer|curl|sig|jwt")


def without_credentials(text: str, *, in_file: bool = False) -> str:
    if "eyJ" in text:
        text = _WEB_TOKEN.sub(MARK, text)
    pieces, done = [], 0
    for start, end in sorted(_spans(text, in_file)):
        if start >= done:
            pieces += [text[done:start], MARK]
        done = max(done, end)
    return "".join(pieces) + text[done:]


def credentials(file: str) -> set[str]:
    """The values that a file's text gives to secrets, but for code and prose that only look so."""
    found = set()
    for start, end in _spans(file, True):
        value, before = (
            file[start:end].lstrip("|>-").strip(),
            file[max(start - 80, 0) : start].rpartition("\n")[2],
        )
        is_code = before.endswith("= ") and _NAME.fullmatch(value)
        is_prose = before.rstrip().endswith(":") and len(before.split()) > 1 + before.lstrip().startswith(
            "- "
        )
        if not (is_code or is_prose or _NO_VALUE.match(value)):
            found.add(value)
    return found


def _spans(text: str, in_file: bool) -> Iterator[tuple[int, int]]:
    for form in (*_ANYWHERE, *(_IN_FILES if in_file else _IN_LOGS)) if _HINT.search(text.lower()) else ():
        for found in form.finditer(text):
            start, end = found.span("secret")
            # Quotes stay, so that JSON and YAML can still be read.
            quoted = end - start > 1 and text[start] == text[end - 1] and text[start] in "\"'"
            marks = 2 if end - start > 3 and text.startswith('\\"', start) else int(quoted)
            yield start + marks, end - marks
