"""The result of one preflight check."""

from dataclasses import dataclass


@dataclass(frozen=True)
class CheckResult:
    ok: bool
    subject: str
    detail: str
    fix: str = ""

    @classmethod
    def failure(cls, subject: str, error: Exception) -> "CheckResult":
        """From a message of the usual form: the cause, a semicolon, the fix."""
        cause, _, fix = str(error).rpartition("; ")
        return cls(False, subject, cause or fix, fix if cause else "")

    def __str__(self) -> str:
        advice = f". Fix: {self.fix}" if self.fix and not self.ok else ""
        return f"{self.subject}: {self.detail}{advice}"
