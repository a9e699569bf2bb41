"""The server's side of a `worker` process."""

import asyncio
import json
import sys
import time
from asyncio.subprocess import PIPE, Process
from contextlib import suppress
from typing import Any

from bnet.lsp.snapshot import Snapshot

SECONDS_PER_QUESTION = 20
# An answer that nobody wants any more is awaited so long, since starting another process would take time too.
_SECONDS_FOR_STALE_ANSWER = 2
_LONGEST_ANSWER = 100_000_000


class GaveUp(Exception):
    """The process has ended without an answer. The message says why."""


class Background:
    """Asks one question at a time. It starts the process when that is first needed, and again after it has ended."""

    def __init__(self, memory_limit: int, seconds: float = SECONDS_PER_QUESTION) -> None:
        self._memory_limit, self._seconds = memory_limit, seconds
        self._turn = asyncio.Lock()
        self._process: Process | None = None
        # The snapshot whose texts the process has.
        self._sent: Snapshot | None = None
        self._is_answer_due = False

    async def complaint(self, snapshot: Snapshot, number: int) -> str:
        """Return the error for an `expect` line, if it has one."""
        return await self._ask(snapshot, {"expectation": number})

    async def marginal(self, snapshot: Snapshot, name: str) -> str:
        """Return the marginal of a single variable as text, or why there is none."""
        return await self._ask(snapshot, {"marginal": name})

    async def stop(self) -> None:
        """End the process, whatever it is doing."""
        process, self._process, self._sent, self._is_answer_due = self._process, None, None, False
        if process:
            with suppress(ProcessLookupError):
                process.kill()
            await process.communicate()

    async def _ask(self, snapshot: Snapshot, question: dict[str, Any]) -> str:
        async with self._turn:
            process = await self._idle_process()
            assert process.stdin
            if snapshot is not self._sent:
                imports = {str(path): source.text for path, source in snapshot.imports.items() if source}
                question |= {"document": [snapshot.source.name, snapshot.source.text], "imports": imports}
            process.stdin.write(json.dumps(question).encode() + b"\n")
            self._sent, self._is_answer_due = snapshot, True
            start = time.monotonic()
            if line := await self._answer(process):
                return str(json.loads(line))
            await self.stop()
            is_late = time.monotonic() - start >= self._seconds
            raise GaveUp(
                f"it takes over {self._seconds:g} seconds" if is_late else "the process that runs it has ended"
            )

    async def _idle_process(self) -> Process:
        if self._process and self._is_answer_due:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._answer(self._process), _SECONDS_FOR_STALE_ANSWER)
        if self._process and (self._is_answer_due or self._process.returncode is not None):
            await self.stop()
        if self._process is None:
            # Without -P, a file such as json.py in the editor's folder would be imported.
            command = [sys.executable, "-P", "-m", "bnet.lsp.worker", str(self._memory_limit), str(self._seconds)]
            self._process = await asyncio.create_subprocess_exec(
                *command, stdin=PIPE, stdout=PIPE, limit=_LONGEST_ANSWER
            )
        return self._process

    async def _answer(self, process: Process) -> bytes:
        """Return the next line of the process, or nothing if it has ended."""
        assert process.stdout
        line = await process.stdout.readline()
        self._is_answer_due = not line.endswith(b"\n")
        return b"" if self._is_answer_due else line
