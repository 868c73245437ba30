"""The server's request limits. The CLI imports this module at start-up, for the defaults in its help."""

from dataclasses import dataclass

from re3sum.errors import InputError


class TooLargeError(InputError):
    """The request exceeds a limit."""


@dataclass(frozen=True)
class ServerLimits:
    max_bytes: int = 2_000_000  # Of a request's body.
    max_texts: int = 500  # In a request.
    max_queue: int = 128  # Requests with a body that are accepted and not yet completed.
    max_upload_bytes: int = 50_000_000  # Of a file for review.
    max_upload_rows: int = 100_000
    max_uploads: int = 4  # Files for review that are received or parsed at once.
    upload_seconds: float = 60  # A stalled upload must not hold a queue slot.

    def validate_text_count(self, text_count: int) -> None:
        if text_count > self.max_texts:
            raise TooLargeError(
                f"The request has over {self.max_texts:,} texts (--max-texts). Send fewer at a time."
            )
