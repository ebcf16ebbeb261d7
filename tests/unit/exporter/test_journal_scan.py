"""The order and number of the lines where one journal file ends and the next begins."""

import os
from contextlib import nullcontext

import pytest

from sind_monitoring.exporter import journal_files, journal_scan
from sind_monitoring.exporter.journal_files import Header, JournalFile, Node
from sind_monitoring.exporter.journal_rules import Classifier
from sind_monitoring.exporter.journal_scan import Scan, Selection

NODE = Node("dev", "worker-0", "worker", "", archived=False)
MOMENT = 1000


class FakeReader:
    """systemd's reader, of a file that holds one burst with a letter for each line."""

    def __init__(self, descriptor):
        self.lines, self.place = os.pread(descriptor, 100, 0), -1

    def seek_head(self):
        self.place = -1

    def seek_tail(self):
        self.place = len(self.lines)

    def seek_realtime(self, moment):
        self.place = -1 if moment <= MOMENT else len(self.lines)

    def _next(self, step=1):
        if found := 0 <= self.place + step < len(self.lines):
            self.place += step
        return found

    def _previous(self):
        return self._next(-1)

    def _get(self, name):
        return {"MESSAGE": self.lines[self.place : self.place + 1]}[name]

    def _get_realtime(self):
        return MOMENT

    def _get_cursor(self):
        return f"s=1;i={self.place};b=1;t={MOMENT};x={self.lines[self.place]}"

    def test_cursor(self, cursor):
        return cursor == self._get_cursor()


@pytest.mark.parametrize("backward", [False, True])
@pytest.mark.parametrize(
    ("held", "shown"),
    [(["abc", "cde", "ef"], "abcdef"), (["abc", "de"], "abcde"), (["acc", "cd"], "acccd")],
    ids=["written again", "not written again", "logged again"],
)
def test_the_line_at_which_a_file_overflows_comes_once(tmp_path, monkeypatch, held, shown, backward):
    headers, files, number = {}, [], 1
    for text in held:
        (path := tmp_path / text).write_text(text)
        header = Header(text.encode(), b"s", len(text), number + len(text) - 1, number, MOMENT, MOMENT)
        headers[header.id], number = header, number + len(text)
        files.append(JournalFile(NODE, str(path), header))
    monkeypatch.setattr(journal_files, "read_header", lambda fd: headers[os.pread(fd, 100, 0)])
    monkeypatch.setattr(journal_scan, "reading", lambda fd: nullcontext(FakeReader(fd)))
    scan = Scan(str(tmp_path), Selection(), Classifier([]), pytest.fail, backward)
    assert "".join(row[6] for row in scan.merge(files)) == shown[:: -1 if backward else 1]
