"""A password, token or URL that is read only when it is needed, and never shown."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from whitebox_daemon.values.errors import WhiteboxError


@dataclass(frozen=True)
class Secret:
    """Written in the config as it is, or as where to find it."""

    value: str | None = field(default=None, repr=False)
    env: str | None = None
    file: Path | None = None
    credential: str | None = None
    """A name given to systemd's LoadCredential= or ImportCredential=."""

    def __post_init__(self) -> None:
        if sum(map(bool, (self.value, self.env, self.file, self.credential))) != 1:
            raise WhiteboxError("give the text itself, or just one of env, file and credential")

    @classmethod
    def parse(cls, text: str) -> Secret:
        return cls(value=text)

    @property
    def source(self) -> str:
        if self.env:
            return f"the variable {self.env}"
        if self.credential:
            return f"the credential {self.credential}"
        return f"the file {self.file}" if self.file else "the config"

    def reveal(self) -> str:
        text = os.environ.get(self.env) if self.env else self.value or self._read()
        if not text:
            raise WhiteboxError(f"{self.source} is empty or not set")
        return text

    def _read(self) -> str:
        folder = os.environ.get("CREDENTIALS_DIRECTORY")
        if self.credential and not folder:
            raise WhiteboxError(
                f"{self.source} needs the unit's LoadCredential=, or CREDENTIALS_DIRECTORY"
            )
        path = self.file or Path(f"{folder}/{self.credential}")
        try:
            return path.read_text(encoding="utf-8-sig").strip("\r\n")
        except OSError as error:
            raise WhiteboxError(f"can't read {self.source}: {error.strerror}") from None
        except UnicodeError:
            raise WhiteboxError(f"{self.source} is not UTF-8 text") from None
