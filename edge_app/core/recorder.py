"""What `record` asks of an application: its input as the files of a data set."""

from typing import Protocol

from hw.source import Block

Files = dict[str, bytes]  # by their paths in the data set
# Where a file holds several items, this table labels each. A recorder gives only the lines to add to it.
LABEL_TABLE = "labels.csv"
LABEL_COLUMNS = ("file", "position", "label")


class Recorder(Protocol):
    """Turns a source's blocks into files that `train` reads. It touches no disk."""

    meter: str  # a line that shows how the recording goes
    warnings: dict[str, None]  # each once, in order
    size_bytes: int  # of what it holds back

    def take(self, block: Block) -> Files:
        """Returns the files that this block completes."""

    def finish(self) -> Files:
        """Returns what it has held back."""
