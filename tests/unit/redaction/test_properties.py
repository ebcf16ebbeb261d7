"""Any secret, in each form in which people write one, among any other text."""

import string

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sind_monitoring.engine.types import File
from sind_monitoring.redaction import configs
from sind_monitoring.redaction.redactor import Redactor
from tests.support.properties import seeded

HEAD, TAIL = "Zq7", "9xJ"
TOKEN = string.ascii_letters + string.digits + "-_"
PASSWORD = TOKEN + "!#$%&()*+,./:;=?@^~é"

ANYWHERE = {
    "https://{}@git.example.org/repo": TOKEN,
    "https://{}:x-oauth-basic@git.example.org/repo": TOKEN,
    "https://{}:@git.example.org": TOKEN,
    "mysql://slurm:{}@db:3306/acct": PASSWORD,
    "https://me@example.org:{}@git.example.org/x": PASSWORD,
    "https://me:#{}@git.example.org/x": PASSWORD,
    "ENCRYPTION_KEY={}": PASSWORD,
    "PASS={}": PASSWORD,
    "PRIVATE-TOKEN: 00{}": TOKEN,
    "redis://:{}@[::1]": PASSWORD,
    "slurm:{}@tcp(db:3306)/acct": TOKEN,
    "https://example.org/write?db=a&access_token={}": TOKEN,
    "https://example.org/o?X-Amz-Signature={}&x=1": TOKEN,
    "https://example.org/o?key={}": TOKEN,
    "https://hooks.slack.com/services/T01/B02/{}": TOKEN,
    "Authorization: Bearer {}": TOKEN,
    "curl -H 'authorization: Basic {}==' https://example.org": TOKEN,
    'Proxy-Authorization: Digest username="a", response="{}"': TOKEN,
    '{{"Authorization": "Token {}"}}': TOKEN,
    'headers["Authorization"] = "{}"': TOKEN,
    "X-SLURM-USER-TOKEN: {}": TOKEN,
    "X-Api-Key: {}": TOKEN,
    "curl -s -u ci:{} https://example.org": PASSWORD,
    "mysql --password={}": PASSWORD,
    "tool --api-token {}": PASSWORD,
    "password: {}": PASSWORD,
    "API_KEY={}": PASSWORD,
    "export AWS_SECRET_ACCESS_KEY='{}'": PASSWORD + " ",
    "DB_PASS={}": PASSWORD,
    "MYSQL_PWD={}": PASSWORD,
    'local client_secret = "{}"': PASSWORD + " ",
    '{{"apiKey": "{}", "b": 1}}': PASSWORD + " ",
}
IN_FILES = {
    "  token: {}": PASSWORD + " ",
    "secret: |\n  {}": PASSWORD,
    "pass = {}": PASSWORD,
    "machine example.org login ci password {}": PASSWORD,
}
OTHER_LINES = st.lists(
    st.sampled_from(["DbdHost=db", "# a comment", "see http://example.org:80/a", "", "a@b"])
)


def secrets(alphabet):
    return st.text(alphabet, max_size=30).map(lambda middle: f"{HEAD}{middle}{TAIL}")


def is_gone(text):
    return HEAD not in text and TAIL not in text


@pytest.mark.parametrize("form", ANYWHERE)
@settings(seeded, max_examples=30)
@given(data=st.data())
def test_no_part_of_an_unknown_secret_is_left_in_a_log_line(form, data):
    line = f"error: it failed with {form.format(data.draw(secrets(ANYWHERE[form])))}"
    cleaned = Redactor((), ()).text(line)
    assert is_gone(cleaned)
    assert cleaned.startswith("error: it failed with ")


@settings(seeded, max_examples=30)
@given(data=st.data(), before=OTHER_LINES, after=OTHER_LINES, end=st.sampled_from(["\n", "\r\n"]))
def test_a_file_loses_its_secrets_and_no_other_line(data, before, after, end):
    for form, alphabet in (ANYWHERE | IN_FILES).items():
        lines = [*before, *form.format(data.draw(secrets(alphabet))).split("\n"), *after]
        cleaned = Redactor((), ()).config(end.join(lines))
        assert is_gone(cleaned), form
        assert cleaned.startswith(end.join(before))
        assert cleaned.endswith(end.join(after))


@seeded
@given(secret=secrets(TOKEN), mode=st.sampled_from([0o644, 0o600]))
def test_a_files_secret_is_known_in_the_logs(secret, mode):
    for form in ("API_KEY={}", "password: {}", "URL=https://{}@example.org", "token = '{}'"):
        found = configs.sort({"site.lua": File(form.format(secret).encode(), mode)})
        assert Redactor((), found.passwords(None)).text(f"sent {secret} off") == "sent [redacted] off"
