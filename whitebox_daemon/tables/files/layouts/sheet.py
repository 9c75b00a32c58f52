"""A workbook's sheet that has one rating a row."""

from dataclasses import dataclass, replace

from whitebox_daemon.tables.files.delimited import Delimited
from whitebox_daemon.values.table import Storage


@dataclass(frozen=True)
class Sheet(Delimited):
    @property
    def form(self) -> str:
        header = "with" if self.structure.has_header else "no"
        return f"sheet {(self.text.sheet or 0) + 1}, {header} header"

    @property
    def storage(self) -> Storage:
        return replace(super().storage, kind="sheet", details=(("sheet", self.text.sheet),))
