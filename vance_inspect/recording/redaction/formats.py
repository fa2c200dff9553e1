"""The credentials that are known by their form.

The prefixes are from the issuers' public documentation, and were compared with gitleaks' rules.
"""

import re
from dataclasses import dataclass, replace
from functools import cached_property

# The least number of characters that follow each prefix.
_KEYS = {
    "sk-ant- sk-proj- sk-svcacct- sk-admin- sk-or-v1-": 10,  # Anthropic, OpenAI, OpenRouter
    "nvapi- tvly- tgp_v1_": 20,  # NVIDIA, Tavily, Together
    "pcsk_ lsv2_pt_ lsv2_sk_": 20,  # Pinecone, LangSmith
    "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_": 20,
    "ATBB dckr_pat_ dckr_oat_ lin_api_ pypi-AgE": 20,  # Atlassian, Docker, Linear, PyPI
    "AKIA": 16,  # AWS
    "AIza GOCSPX-": 20,  # Google
    "HRKU- sb_secret_ tskey-auth- tskey-api- tskey-client-": 20,  # Heroku, Supabase, Tailscale
    "fo1_ sntryu_ sntrya_ sntryi_": 30,  # Fly.io, Sentry
    "shpat_ shpca_ shppa_ shpss_": 30,  # Shopify
    "glsa_ PMAK- AGE-SECRET-KEY-1 xkeysib- xsmtpsib-": 30,  # Grafana, Postman, age, Brevo
    "dop_v1_ doo_v1_ dor_v1_ AKCp cmVmdGtu": 40,  # DigitalOcean, Artifactory
    "sk_live_ sk_test_ sk_prod_ rk_live_ rk_test_ rk_prod_": 10,  # Stripe
    "xoxa- xoxb- xoxc- xoxe- xoxo- xoxp- xoxr- xoxs- xwfp- xapp-1- xapp-2-": 10,  # Slack
    "xoxe.xoxb- xoxe.xoxp-": 10,  # Slack, with rotation
    "sq0atp- sq0csp- shippo_live_ shippo_test_ EZAK EZTK": 22,  # Square, Shippo, EasyPost
    "FLWSECK- FLWSECK_TEST- sm_aat_ sm_pat_ sm_sat_": 12,  # Flutterwave, SettleMint
    "CLOJARS_ sha256~ tk-us- s-s4t2ud- s-s4t2af-": 40,  # Clojars, OpenShift, Scalingo, 42
    "GR1348941": 20,  # GitLab
}
# These have dots, or are base64, which a URL or a cookie escapes with %.
_KEYS_WITH_MARKS = {
    "dp.pt. dp.st. dp.sa. dp.ct. dp.said. dp.scim. dp.audit.": 20,  # Doppler
    "ya29. AQ.Ab 1//0 1%2F%2F0": 20,  # Google
    "glpat- glptt- gloas- gldt- glrt- glcbt- glft- glimt- glagent- glsoat- glffct-": 16,  # GitLab
    "sntrys_ xoxd- whsec_": 16,  # Sentry, Slack's cookie, Stripe and Svix
    "ATATT ATCTT bedrock-api-key-": 20,  # Atlassian, Amazon Bedrock
    "pscale_tkn_ pscale_pw_ pscale_oauth_ dt0c01.": 30,  # PlanetScale, Dynatrace
    "fm1a_ fm1r_ fm2_ ops_eyJ": 40,  # Fly.io, 1Password
    "glc_ eyJrIjoi": 32,  # Grafana
    "duffel_live_ duffel_test_ fio-u-": 40,  # Duffel, Frame.io
}
# Ordinary names begin so too, as sk-learn does: a long unbroken run must follow. They are of
# OpenAI and DeepSeek, xAI, Perplexity, Cerebras, Groq, Hugging Face (two), Replicate, Fireworks,
# npm, Notion, Vault (three), ElevenLabs, Jina, Supabase, Netlify, RubyGems, Pulumi, Prefect,
# ReadMe, Sourcegraph, Adobe and Infracost.
_AMBIGUOUS_KEYS = (
    "sk- xai- pplx- csk- gsk_ hf_ api_org_ r8_ fw_ npm_ ntn_ hvs. hvb. hvr. sk_ jina_ sbp_ nfp_ "
    "rubygems_ pul- pnu_ rdme_ sgp_ p8e- ico-"
)
# An escape may end in a letter: one of JSON, of a URL, or of a terminal's colours.
_WORD_START = (
    r"(?:(?<![A-Za-z\d+])|(?<=\\[nrt])|(?<=\\u[\da-fA-F]{4})|(?<=%[\dA-F]{2})"
    r"|(?<=\[[mK])|(?<=[\[;]\dm)|(?<=[\[;]\d\dm)|(?<=;\d{3}m))"
)
_TOKEN = r"[\w.~+/=-]"
_MIXED = r"(?=[\w-]{0,40}?[a-z][A-Z])(?=[\w-]{0,40}?\d)"
_ARGUMENT = r"[\"']?(?![-$<])(?P<secret>[^\s\"'`\\]++)"

_OTHER_U = (
    r"(?:\A|[\s;&|(`$\"'])(?:date|sort|docker|podman|rsync|git|diff|cp) "
    r"(?:(?!curl)[^\n;&|])*+\Z"
)
"""Commands whose `-u a:b` is not a login."""
SECRET_FLAGS = (
    "--password",
    "--token",
    "--api-key",
    "--client-secret",
    "--secret-key",
    "--access-token",
)


@dataclass(frozen=True)
class Format:
    """A kind of credential. `pattern` matches from the prefix on, and has the group `secret`."""

    prefix: str
    pattern: str
    begun: str = ""
    """What counts as well at the end of a text that is still being streamed."""
    hint: str = ""
    """What must follow a prefix that is common, for the place to be worth a look."""
    unless: str = ""
    """A match is not a credential if the text before the prefix matches this."""

    @cached_property
    def anchor(self) -> int:
        """The place in the prefix of a character that is rare in prose."""
        marks = (i for i, each in enumerate(self.prefix) if not each.islower() and each != " ")
        return max(marks, default=self.prefix.find("p"))

    def match(self, text: str, start: int, *, unfinished: bool) -> re.Match[str] | None:
        found = re.compile(self.pattern, re.ASCII).match(text, start)
        if found is None and unfinished and self.begun:
            found = re.compile(self.begun, re.ASCII).match(text, start)
        if found and self.unless and re.search(self.unless, text[max(start - 200, 0) : start]):
            return None
        return found


def _key(prefix: str, rest: str, begun: str = "") -> Format:
    def pattern(rest: str) -> str:
        return rf"{_WORD_START}(?P<secret>{re.escape(prefix)}{rest})"

    return Format(prefix, pattern(rest), begun and pattern(begun + r"\Z"))


def _exact(prefix: str, characters: str, length: int) -> Format:
    """A key whose prefix is so common that only its length and alphabet identify it."""
    whole = rf"{characters}{{{length}}}(?![^\W_])"
    key = _key(prefix, whole, rf"{characters}{{8,{length}}}+")
    return replace(key, hint=rf"(?={characters}{{8}}|{characters}*+\Z)")


def _after(prefix: str, rest: str, begun: str = "") -> Format:
    start = re.escape(prefix)
    return Format(prefix, start + rest, begun and rf"{start}{begun}\Z")


def _inside(mark: str, opening: str, least: int) -> Format:
    """A key whose mark is in its middle. `opening` ends in the class of its last characters."""
    return Format(mark, rf"{opening}{{{least},}}+)", rf"{opening}++)\Z")


FORMATS = [
    *(
        _key(prefix, rf"{character}{{{least},}}+", f"{character}++")
        for table, character in ((_KEYS, r"[\w-]"), (_KEYS_WITH_MARKS, r"[\w.+/=%-]"))
        for prefixes, least in table.items()
        for prefix in prefixes.split()
    ),
    *(
        _key(prefix, r"(?=[\w-]{0,40}?[^\W_]{16})[\w-]++", r"(?=[a-z]*+[A-Z\d])[^\W_]{3,}+")
        for prefix in _AMBIGUOUS_KEYS.split()
    ),
    _key("ASIA", r"(?=[A-Z]{0,15}\d)[A-Z\d]{16}\b"),  # AWS, for a session
    _key("LTAI", r"(?=[A-Za-z]{0,19}\d)[A-Za-z\d]{12,20}\b"),  # Alibaba Cloud
    _key("ABSK", r"[A-Za-z\d+/]{60,}+=*+", r"[A-Za-z\d+/]{4,}+"),  # Amazon Bedrock
    _exact("SK", r"[\da-fA-F]", 32),  # Twilio
    _exact("dapi", r"[\da-f]", 32),  # Databricks
    _exact("API-", r"[A-Z\d]", 26),  # Octopus Deploy
    _key("A3-", r"[A-Z\d]{6}-[A-Z\d]{6}-?[A-Z\d]{5}(?:-[A-Z\d]{5}){3}"),  # 1Password
    _key("v1.0-", r"[\da-f]{24}-[\da-f]{100,}+", r"[\da-f]{24}-[\da-f]++"),  # Cloudflare
    *(_key(kind, r"[\w-]{22}\.\w{24}\.\w{20}") for kind in ("pat.", "sat.")),  # Harness
    _inside(".atlasv1.", r"(?<=\w{14})\.atlasv1\.(?P<secret>[\w=-]", 40),  # Terraform
    replace(  # Airtable
        _inside(".", r"(?<=pat\w{14})\.(?P<secret>[\da-f]", 64), hint=r"(?<=pat\w{14}\.)"
    ),
    _key("SG.", r"[\w-]{22}\.[\w-]{20,}+", r"[\w-]{22}\.[\w-]++"),  # SendGrid
    _inside("Q~", r"(?<=[\w~.-]{3}\d)(?P<secret>Q~[\w~.-]", 31),  # Microsoft Entra
    _inside(":AA", r"(?<=\d{8}):(?P<secret>AA[\w-]", 30),  # Telegram
    _inside(".G", r"(?<=[\w-]{23})\.G[\w-]{5}\.(?P<secret>[\w-]", 27),  # Discord
    _after("hooks.slack.com/", r"(?:services|workflows|triggers)/(?P<secret>[\w/-]++)"),
    _after("/api/webhooks/", r"\d{15,22}/(?P<secret>[\w-]++)"),  # Discord
    _after("office.com/webhookb2/", r"(?P<secret>[\w@/-]++)"),  # Teams
    *(
        _after(
            word,
            # Unlike "Bearer authentication", "Bearer token-based" and "Bearer realm=x".
            rf" *+(?![A-Z]{{0,2}}[a-z]{{1,14}}\d?(?:[-/][a-z]{{1,14}})?\.?(?!{_TOKEN}))"
            rf"(?![A-Z]{{2,5}}-[a-z]{{1,14}}\.?(?!{_TOKEN}))"
            rf"(?![a-z_]{{1,20}}=[\"\w])(?P<secret>{_TOKEN}{{8,}}+)",
            rf"(?=[A-Za-z]*+\d)(?P<secret>{_TOKEN}++)",
        )
        for word in ("Bearer ", "BEARER ", "Bearer%20")
    ),
    _after("Basic ", r"(?P<basic>(?P<secret>[A-Za-z\d+/]{4,}+={0,2}))"),
    Format(
        "://",
        r"://(?:[^\s/?#:@\"{]{0,200}+:|(?=[^@]{0,40}\d)(?=[\w-]{16,200}+@))"
        r"(?P<secret>[^\s/?#\"]{1,200})@(?!sha256:)",
        r"://[^\s/?#:@\"\[]{0,200}+:(?!\d*+\W*+\Z)(?P<secret>[\w%-]++)\Z",
        hint=r"(?=[^\s/@\"]{0,400}+(?:@|\Z))",
    ),
    *(
        Format(flag, rf"{flag}[\"']?[^\s:]{{1,99}}+:(?!\d+\b|/){_ARGUMENT}", unless=_OTHER_U)
        for flag in ("-u ", "--user ")
    ),
    *(_after(f"{flag} ", rf"(?![a-z]{{1,14}}\b(?!-)){_ARGUMENT}") for flag in SECRET_FLAGS),
    _after("sshpass -p", rf" ?{_ARGUMENT}"),
    _after("aws_secret_access_key ", r"(?P<secret>[A-Za-z\d+/]{40,}+)"),
    *(
        _after(f"<{name}>", r"(?P<secret>[^<\n]{1,200}+)</")
        for name in ("password", "apiKey", "secret", "clientSecret")
    ),
    *(_after(name, rf"{_MIXED}(?P<secret>[\w%-]{{20,}}+)") for name in ("?key=", "&key=")),
    # Of a signed URL.
    *(_after(name, r"(?P<secret>[\w%+/=-]{16,}+)") for name in ("?sig=", "&sig=", "-Signature=")),
]
