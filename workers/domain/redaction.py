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
    r"eyJ[A-Za-z0-9_-]{8,4096}\.eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{8,}",
)
_TOKEN = re.compile(rf"(?<![A-Za-z0-9])(?:{'|'.join(_TOKENS)})")
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
    r"(?:(?!-----BEGIN ).)*?(?:-----END [A-Z ]{0,40}-----|(?=-----BEGIN )|\Z)",
    re.DOTALL,
)
_URL_PASSWORD = re.compile(r"(://[^\s/:@]{0,200}:)[^\s/@]{3,1000}(?=@)")
_AUTHORIZATION = re.compile(
    r"(authorization[\"']?\s?[:=]\s?[\"']?(?:basic|bearer|token) )[\w.+/=-]{12,}", re.IGNORECASE
)
_ASSIGNMENT = re.compile(
    r"((?:password|passwd|secret|token|api[_-]?key|(?:access|secret|private)[_-]?key)"
    r"[\"']?\s?[:=]\s?[\"']?)(?=[\w+/=.!@#$%^&*-]{0,200}\d)[\w+/=.!@#$%^&*-]{8,}",
    re.IGNORECASE,
)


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
        for labelled in (_URL_PASSWORD, _AUTHORIZATION, _ASSIGNMENT):
            text = labelled.sub(rf"\1{MASK}", text)
        return text

    def holds_secret(self, text: str) -> bool:
        return self.redact(text) != text
