"""Keeps secrets out of prompts, records and comments."""

import re
from collections.abc import Iterable

MASK = "[redacted]"
# Shorter values would match ordinary words.
_SHORTEST_SECRET = 8

# Each pattern starts with a literal, which keeps a scan of clean text fast.
_TOKENS = (
    r"gh[pousr]_[A-Za-z0-9._-]{36,}",
    r"github_pat_[A-Za-z0-9_]{22,}",
    r"glpat-[A-Za-z0-9_-]{20,}",
    r"sk-(?:ant-|proj-|svcacct-|or-)[A-Za-z0-9_-]{20,}",
    r"sk-[A-Za-z0-9]{32,}",
    r"[sr]k_live_[A-Za-z0-9]{16,}",
    r"A[KS]IA[A-Z0-9]{16}\b",
    r"AIza[A-Za-z0-9_-]{35}",
    r"xox[abeprs]-[A-Za-z0-9-]{10,}",
    r"npm_[A-Za-z0-9]{36}",
    r"pypi-AgE[A-Za-z0-9_-]{40,}",
    r"hf_[A-Za-z0-9]{34}",
    r"eyJ(?<![_-]eyJ)[A-Za-z0-9_-]{8,4096}\.eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{8,}",
)
_TOKEN = re.compile(rf"(?<![A-Za-z0-9])(?:{'|'.join(_TOKENS)})")
_BASE64 = "[A-Za-z0-9+/=]"
# A key with no end line reaches as far as its body does, so that what follows stays readable.
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
    r"(?:(?:(?!-----BEGIN ).){0,20000}?-----END [A-Z ]{0,40}-----"
    rf"|(?>(?:(?:(?>(?:\s|\\n)+)|.{{0,30}}?{_BASE64}{{16}}){_BASE64}++(?=[\r\n\\]|\Z)"
    rf"|.{{0,100}}?{_BASE64}{{40,}})*))",
    re.DOTALL,
)
# What is left of a key whose first line is missing: full lines, and the short one before its end.
_KEY_BODY = re.compile(
    rf"(\s|\\n|\A)(?:(?=[0-9+/a-z]{{0,63}}[A-Z])(?=[0-9+/A-Z]{{0,63}}[a-z])"
    rf"(?:{_BASE64}{{64}}|{_BASE64}{{70}})(?=[\r\n\\]|\Z)"
    rf"|{_BASE64}{{1,70}}+(?=(?:\n|\\n).{{0,60}}-----END [A-Z ]{{0,20}}PRIVATE KEY))"
)
_URL_PASSWORD = re.compile(r"(://[^\s/:@]{0,200}:)[^\s/@]{3,1000}(?=@)")
_WEBHOOK = re.compile(r"(hooks\.slack\.com/services/|discord\.com/api/webhooks/)[\w/-]{20,}")
_AUTHORIZATION = re.compile(
    r"(authorization[\"']?\s?[:=]\s?[\"']?(?:basic|bearer|token) )[\w.+/=-]{12,}", re.IGNORECASE
)
_ASSIGNMENT = re.compile(
    r"((?:password|passwd|secret|token|api[_-]?key|(?:access|account|secret|private)[_-]?key)"
    r"[\"']? ?[:=] ?[\"']?)(?=[\w+/=.!@#$%^&*-]{0,200}\d)[\w+/=.!@#$%^&*-]{8,}",
    re.IGNORECASE,
)
# As a variable or an option, a secret needs no digit to be told from prose.
_SETTING = re.compile(
    r"((?:PASSWORD|PASSPHRASE|SECRET|TOKEN|API_KEY|ACCESS_KEY|SECRET_KEY(?:_BASE)?)(?:=|: )[\"']?"
    r"|--(?:password|token|api-key)[= ][\"']?)(?![$*\[<-])[^\s\"']{6,}"
)
_LABELLED = (_KEY_BODY, _URL_PASSWORD, _WEBHOOK, _AUTHORIZATION, _SETTING, _ASSIGNMENT)


class Redactor:
    """Knows the shapes of common credentials, and the operator's own secrets by value."""

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        long_enough = {secret for secret in secrets if len(secret) >= _SHORTEST_SECRET}
        self._secrets = sorted(long_enough, key=len, reverse=True)

    def redact(self, text: str) -> str:
        """Mask what is certainly a secret. Safe for source code, which it otherwise leaves."""
        for secret in self._secrets:
            text = text.replace(secret, MASK)
        return _TOKEN.sub(MASK, _PRIVATE_KEY.sub(MASK, text))

    def redact_log(self, text: str) -> str:
        """Also mask what is labelled as a secret, which in a log is usually a real one."""
        text = self.redact(text)
        for labelled in _LABELLED:
            text = labelled.sub(rf"\1{MASK}", text)
        return text

    def holds_secret(self, text: str) -> bool:
        return self.redact(text) != text
