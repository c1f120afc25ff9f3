"""Storage that cannot outlive the process."""

import sqlite3
import threading
import weakref
from uuid import UUID

from scunwarp.errors import NotFoundError


class TemporaryStore:
    """A thread-safe map from an id and a file name to bytes.

    It is a temporary SQLite database, whose file has no directory entry. The operating system therefore frees it
    when the process ends, even after SIGKILL, and memory use does not grow with the stored data.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._database = sqlite3.connect("", isolation_level=None, check_same_thread=False)
        self._database.execute("CREATE TABLE files (id TEXT, name TEXT, data BLOB, PRIMARY KEY (id, name))")
        weakref.finalize(self, self._database.close).atexit = False

    def write(self, owner_id: UUID, name: str, data: bytes) -> None:
        """Store `data`, replacing any file with the same `owner_id` and `name`."""
        self._execute_statement("REPLACE INTO files VALUES (?, ?, ?)", owner_id.hex, name, data)

    def read(self, owner_id: UUID, name: str) -> bytes:
        """Return a stored file, or raise `NotFoundError`."""
        rows = self._execute_statement("SELECT data FROM files WHERE id = ? AND name = ?", owner_id.hex, name)
        if not rows:
            raise NotFoundError("The server does not have this image. If it was restarted, add the photo again.")
        return rows[0][0]

    def delete(self, owner_id: UUID) -> None:
        """Delete all files of `owner_id`."""
        self._execute_statement("DELETE FROM files WHERE id = ?", owner_id.hex)

    def _execute_statement(self, statement: str, *parameters: str | bytes) -> list[tuple[bytes]]:
        with self._lock:
            return self._database.execute(statement, parameters).fetchall()
