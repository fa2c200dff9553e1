"""What counts as a credential in a chat or a tool call, and what must be left alone."""

import json
import re

import pytest

from tests.support.command import run
from tests.support.live import recorded
from vance_inspect.protocol.envelope import decode, encode
from vance_inspect.recording.events import Frame
from vance_inspect.recording.redaction import Redactor
from vance_inspect.recording.redaction.formats import FORMATS
from vance_inspect.recording.redaction.hints import HINT

RANDOM = "Zq7xR9fT3kLp0aB2cD4eF6gH8iJ1kL3mN5oP7uVw"
BEGIN, END = "-----BEGIN RSA PRIVATE KEY-----", "-----END RSA PRIVATE KEY-----"

# «This» must go, and all else must stay.
KEYS = [
    *(
        f"«{prefix}{RANDOM}»"
        for prefix in (
            *("sk-", "sk-ant-api03-", "sk-proj-", "sk-or-v1-", "xai-", "gsk_", "hf_", "AIzaSy"),
            *("ghp_", "github_pat_", "glpat-", "npm_", "dop_v1_", "sk_live_", "xoxb-12-", "ya29."),
            *("tgp_v1_", "pcsk_", "sk_", "jina_", "AQ.Ab8", "glagent-", "xoxd-", "sbp_", "1//0"),
            *("glffct-", "pscale_pw_", "fo1_", "sntryu_", "hvb."),
        )
    ),
    *(f"«{prefix}{RANDOM}»" for prefix in ("shpca_", "shppa_", "shpss_", "pul-", "xoxe.xoxp-1-")),
    *(
        f"«{prefix}{RANDOM[:12]}{mark}{RANDOM[12:]}»"
        for prefix, mark in [
            *(("dp.st.", "."), ("dp.sa.", "."), ("ya29.c.", "%2F"), ("1//0", "."), ("glpat-", ".")),
            *(("sntrys_", "+/=_"), ("xoxd-", "%2B"), ("glc_", "+"), ("fm2_", "/"), ("ATATT", "=")),
        ]
    ),
    f"Ab3dEf6hIj9lMn.atlasv1.«{RANDOM}»",
    f"auth:\n  type: apiKey\n  header: X-Key\n  value: «{RANDOM}»\n",
    "«AKIAIOSFODNN7EXAMPLE»",
    f"Bearer «{RANDOM}»",
    f"Authorization: Bearer «{RANDOM}»",
    f"https://hooks.slack.com/services/«T0/B0/{RANDOM}»",
    f"{BEGIN}\n«{RANDOM}\n{RANDOM}»\n{END}",
    f"API_KEY=«{RANDOM}»",
    f"postgres://ada:«{RANDOM}»@db/x",
    f"redis://:«{RANDOM}»@db",
    f"https://api.telegram.org/bot123456789:«AA{RANDOM}»/getMe",
    f"\x1b[1;32m«sk-ant-{RANDOM}»\x1b[0m",
]
TEXTS = [
    *(f"Use {key}, please." for key in KEYS),
    *(f"Use «{prefix}{'a1' * 16}»." for prefix in ("SK", "dapi")),
    f"patAb3dEf6hIj9lMn.«{'a1' * 32}»",
    "auth:\r\n  value: «two words» # old\r\n\r\n  # why\r\n  type: 'apiKey'\r\nvalue: b",
    'auth:\n  type: "apiKey"\n  more:\n    value: a\n  value: "Bearer «x»"',
    "env:\n- name: A\n  value: a\n- name: DB_PASSWORD\n  value: «x»\n- name: B\n  value: b",
    "auth:\n  type: apiKey\n  value: >-\n    «one\n    two»\n  header: X",
    "auth: {type: apiKey, value: «x»}\nother: {value: a}",
    " 9\tauth:\n10\t  type: apiKey\n11\t  value: «x»",
    'Set {\n  "value": "«x»",\n  "type": "apiKey"\n} and {"value": "a"}.',
    f"PASSWORD=«{RANDOM * 200}» ls",
    "curl -H 'authorization: bearer «abc»' -u ada:«pw» https://a.example",
    "Authorization:  Basic «abc»",
    "Basic «YWRhOnB3»",
    "Bearer «my-Secret-value»",
    "curl -H 'X-Api-Key: «a1b2c3d4»' -H 'Cookie: «a=b; c=d»'",
    "mysql --password=«swordfish» --token «a1b2c3»",
    "export DB_PASSWORD=«swordfish»; ls",
    "Server=db;Password=«swordfish»;Port=1",
    f"aws_secret_access_key = «{RANDOM}»",
    "clientId: a\nclientSecret: «swordfish»\nscopes: [b]",
    "password: «p@ss(w0rd#1»",
    "connect(password='«two words»', port=1) or {'api_key': '«abc»'}",
    'It said {"password": "«a\\"b»"}.',
    "<password>«swordfish»</password>",
    f"https://a.example/?a=1&access_token=«abc»&sig=«{RANDOM}»#top",
    f"https://«{RANDOM}»@git.example/a",
    f"123456789:«AA{RANDOM}»",
    f"1\t{BEGIN}\n«2\t{RANDOM}\n3»\t{END}",
    f"{BEGIN}\n«{RANDOM}\nabc»",
    f"key%3D«sk-{RANDOM}»&h=Bearer%20«{RANDOM}»&key=«{RANDOM}»",
    f'It said "\\u00e9«sk-{RANDOM}»".',
    f"> {BEGIN}\n«> {RANDOM}\n> {RANDOM}»\n(cut off)",
    "**Password:** «a1b2c3»\n**API key**: `«a1b2c3»`",
    "'password' => '«a b»', secret := \"«abc»\"",
    "a:\n  clientSecret: |\n    «one\n    two»\n  scopes: [b]",
    "SECRET_KEY_BASE=«abc» COHERE_KEY=«abc» sshpass -p «abc» ssh a",
    f"aws configure set aws_secret_access_key «{RANDOM}»",
    "users:\n- user:\n    client-key-data: «LS0tLS1CRUdJTg==»",
    "<apiKey>«abc»</apiKey>",
    "docker exec a curl -u ada:«pw» b",
]
MAPS = [
    {"password": "«x»", "user": "ada"},
    {"a": [{"API-KEY": "«x»"}, {"client_secret": "«x»"}, {"secretValue": "«x»"}]},
    {"token": "«a1b2»", "tokensIn": 5},
    {"headers": {"Authorization": "Bearer «x»", "Accept": "*/*"}},
    {"credentials": {"a": "«x»", "b": ["«x»"]}},
    {"env": [{"value": "«x»", "name": "DB_PASSWORD"}, {"name": "HOME", "value": "/"}]},
    {"properties": {"password": "«x»"}},
    {"password2": "«x»", "dbPass": "«a1b2»"},
    {"command": "npx", "args": ["server", "--api-key", "«x»", "--port", "1"]},
    {"auths": {"registry": {"auth": "«YWRhOnB3»"}}},
    {"stdout": '{"a": "{\\"secret\\": \\"«x»\\"}"}'},
]
HARMLESS = [
    "auth:\n  type: apiKey\n  value: '{{secret:vault:key}}'\nother:\n  value: a",
    "- name: DB_PASSWORD\n  valueFrom: vault\n- value: a\n  name: HOME",
    "auth:\n  type: apiKey\n  value:\n  header: X-Key",
    f"SKILL.md, API-GATEWAY, pul-request, adapi{'a1' * 16}, SK{'a1' * 20}",
    {"logprobs": [{"token": " the"}, {"token": "("}, {"token": 1234}]},
    "A Basic understanding of Bearer tokens: Bearer authentication is token-based.",
    'WWW-Authenticate: Bearer realm="api", error="invalid_token"',
    *(f"Authorization: Bearer {each}" for each in ("<token>", "$TOKEN", "${T}", "YOUR_TOKEN", "…")),
    "The password is in the vault. Enter password: then press a key.",
    'input("Enter password: ") or print("no")',
    "sk-learn, task-0123456789abcdef0123456789, sk-SK-2026-translation-strings.json",
    "xai-grok-4-fast-reasoning-2026-01-01 hf_hub_download_with_progress_and_retry_V2",
    "ASIA_PACIFIC_REGION_SALES_2026 ASIAPACIFICREGIONSALES",
    "password: string\ntoken: Optional[str]\nsecret: true\napiKey: apiKey,",
    "login(password=args.password, api_key=api_key, max_token=128000); token = next_token2()",
    'password: "{{secret:project:smtp.password}}"\nPASSWORD: ${DB_PASSWORD:?unset}',
    "setPassword: 'Set password', KEY_SECRET = \"office.jwtSecret\"",
    "nextPageToken=abc123456 MAX_TOKEN=4096 PWD=/home/ada",
    "http://localhost:8080/a@b ssh://git@host:22/x docker://image:tag@sha256:abc",
    "docker run -u 1000:1000 image; the --password option",
    "date -u +%H:%M:%S; docker run -u root:root a; git push -u origin a:b; rsync -u host:a .",
    "https://a.example/?key=reports-2026-third-quarter",
    "PASS: test_login_2\nPASS: src/a.test.js",
    "Time to first token: 120ms. Bearer JWT-based logins.",
    "credentials: same-origin\nsecrets: inherit\nif password == 'a' or secret => b",
    {"auth": "oauth2", "args": ["--password", "--verbose"], "firstPass": "draft"},
    f"It begins with {BEGIN} and ends with {END}.",
    f"-----BEGIN PUBLIC KEY-----\n{RANDOM}\n-----END PUBLIC KEY-----",
    {"token": "identifier", "cookie": "chocolate", "pwd": "/home/ada", "credentials": "include"},
    {"hasPassword": True, "password": "", "secret": None, "secrets": 3, "secretary": "Ada"},
    {"idempotencyKey": RANDOM, "key": RANDOM, "value": RANDOM, "sha": "a1" * 32},
    {"properties": {"password": {"description": "Of the user"}}, "required": ["password", "a"]},
    {"apiKey": {"type": "string", "description": "A key"}},
    {"bytes": f"AAAA/AIza{RANDOM}"},
]


def through_a_frame(value):
    frame = Frame(0, 1, "client", encode("client-tool-result", {"result": value}))
    once = Redactor()(frame)
    assert Redactor()(once) == once
    return decode(once.text).data["result"]


def marked(value, replacement):
    return json.loads(re.sub("«(.*?)»", replacement, json.dumps(value, ensure_ascii=False)))


@pytest.mark.parametrize("value", TEXTS + MAPS, ids=repr)
def test_a_credential_goes_and_the_words_around_it_stay(value):
    assert through_a_frame(marked(value, r"\1")) == marked(value, "REDACTED")


def test_an_export_has_none_of_them(talk, tmp_path):
    talk.connect()
    for value in TEXTS + MAPS:
        result = encode("client-tool-result", {"result": marked(value, r"\1")})
        talk.add(Frame(talk.now, 1, "client", result))
    run("export", talk.save(tmp_path / "keys.jsonl"), "-o", clean := tmp_path / "clean.jsonl")
    results = [decode(frame["text"]).data["result"] for frame in recorded(clean, "frame")[1:]]
    assert results == [marked(value, "REDACTED") for value in TEXTS + MAPS]


@pytest.mark.parametrize("value", HARMLESS, ids=repr)
def test_what_only_looks_like_one_stays(value):
    assert through_a_frame(value) == value


@pytest.mark.parametrize("value", MAPS, ids=repr)
def test_a_credential_is_found_amid_much_else(value):
    def amid(value):
        filler = [{"token": "the", "at": [[[[[1]]]]]}, {"value": 'a "}', "b": {}}] * 400
        return [*filler, {"before": filler, **value, "after": filler}, *filler]

    assert through_a_frame(amid(marked(value, r"\1"))) == amid(marked(value, "REDACTED"))


def test_json_escapes_hide_nothing():
    text = rf'{{"a":"\u0073k-{RANDOM}","b":"db:\/\/a:pw@h","pass\u0077ord" : "x"}}'
    assert json.loads(Redactor()(Frame(0, 1, "client", text)).text) == {
        "a": "REDACTED",
        "b": "db://a:REDACTED@h",
        "password": "REDACTED",
    }


def test_the_quick_search_finds_every_format():
    assert [each.prefix for each in FORMATS if not HINT.search(f"a {each.prefix}")] == ["."]


def streamed(text, width):
    redactor, chunks = Redactor(), []
    for start in range(0, len(text), width):
        for process, chunk in (("p", text[start : start + width]), ("q", "other "))[
            : 1 + width % 2
        ]:
            data = {"thinkProcessId": process, "chunk": chunk}
            frame = redactor(Frame(0, 1, "brain", encode("chat-message-stream-chunk", data)))
            chunks += [decode(frame.text).text("chunk")] * (process == "p")
    return "".join(chunks)


@pytest.mark.parametrize("key", KEYS)
def test_a_stream_gives_away_at_most_the_first_characters(key):
    plain = marked(key, r"\1")
    late = "7EXAMPLE" if "AKIA" in key else RANDOM[16:]
    pieces = [late[i : i + 4] for i in range(len(late) - 3)]
    for width in (1, 4, 7, 16, 40):
        for offset in range(0, width, 3):
            text = streamed(f"{'.' * offset}It is {plain} as you asked for it.", width)
            assert not any(piece in text for piece in pieces), text
            assert text.endswith(" as you asked for it.")


@pytest.mark.parametrize("width", [5, 40])
def test_a_long_private_key_in_a_stream(width):
    text = streamed(f"{BEGIN}\n" + f"{RANDOM}\n" * 80 + f"{END}\nDone.", width)
    assert text.replace("REDACTED", "").split() == f"{BEGIN} {END} Done.".split()


@pytest.mark.parametrize("start", ["sk-ant-", "API_KEY=", "Authorization: Bearer "])
def test_a_long_key_in_a_stream(start):
    text = streamed(f"It is {start}{RANDOM * 250} as you asked.", 6)
    assert len(text.replace("REDACTED", "")) < 50
    assert text.endswith(" as you asked.")


@pytest.mark.parametrize("width", [4, 40])
def test_a_stream_of_prose_about_secrets_stays(width):
    text = "Bearer tokens are a Basic idea. The password is in the vault; ask sk-learn. " * 9
    assert streamed(text, width) == text
