"""Why the API says no."""

from typing import Any


class RefusalError(Exception):
    """`reason` is a fixed word for programs, and `detail` a sentence for people."""

    def __init__(self, status: int, reason: str, detail: str, **more: Any) -> None:
        super().__init__(detail)
        self.status = status
        self.body = {"reason": reason, "detail": detail, **more}


def invalid(detail: str) -> RefusalError:
    return RefusalError(422, "invalid", detail)


def forbidden(detail: str) -> RefusalError:
    return RefusalError(403, "forbidden", detail)


def not_found(what: str) -> RefusalError:
    return RefusalError(404, "not_found", f"there is no such {what}")


def unavailable(detail: str) -> RefusalError:
    return RefusalError(503, "unavailable", detail)
