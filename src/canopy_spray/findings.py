"""The result of one preflight check."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    ok: bool
    subject: str
    detail: str
    fix: str = ""

    def __str__(self) -> str:
        advice = f". Fix: {self.fix}" if self.fix and not self.ok else ""
        return f"{self.subject}: {self.detail}{advice}"
