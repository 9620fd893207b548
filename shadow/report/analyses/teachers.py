"""Count each teacher's accepted and rejected rewrites."""

from collections import Counter, defaultdict

from sqlalchemy import Connection

from skillcull.core.ledger.releases.rewrite_attempts import load_attempts
from skillcull.shadow.report.model import TeacherSummary


def summarize_teachers(db: Connection) -> list[TeacherSummary]:
    by_teacher = defaultdict(list)
    for attempt in load_attempts(db):
        by_teacher[attempt.teacher].append(attempt)
    return [
        TeacherSummary(
            name=name,
            written=len(attempts),
            accepted=sum(attempt.status == "passed" for attempt in attempts),
            rejected_at=Counter(attempt.gate for attempt in attempts if attempt.gate),
        )
        for name, attempts in by_teacher.items()
    ]
