"""Serving together the requests that have queued up, so that a busier coordinator spends less on each."""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

from wild_server.api.lanes import Lane
from wild_server.storage.database import OUTAGES

Question = TypeVar("Question")
Answer = TypeVar("Answer")


class Desk(Generic[Question, Answer]):
    """Nobody waits for company: a lone request is served at once."""

    def __init__(self, name: str, serve: Callable[[list[Question]], Sequence[Answer | Exception]], most: int) -> None:
        """`serve` runs in a thread, on up to `most` questions. If it raises, it must have changed nothing."""
        self._lane, self._serve, self._most = Lane(name, 1), serve, most
        self._queue: deque[tuple[Question, asyncio.Future[Answer]]] = deque()
        self._clerk: asyncio.Task[None] | None = None

    async def ask(self, question: Question) -> Answer:
        answer: asyncio.Future[Answer] = asyncio.get_running_loop().create_future()
        self._queue.append((question, answer))
        if self._clerk is None or self._clerk.done():
            self._clerk = asyncio.create_task(self._work())
        return await answer

    async def _work(self) -> None:
        while self._queue:
            turn = [self._queue.popleft() for _ in range(min(self._most, len(self._queue)))]
            replies = await self._lane.run(self._serve_all, [question for question, _ in turn])
            for (_, answer), reply in zip(turn, replies, strict=True):
                if answer.cancelled():
                    continue
                if isinstance(reply, Exception):
                    answer.set_exception(reply)
                else:
                    answer.set_result(reply)

    def _serve_all(self, questions: list[Question]) -> Sequence[Answer | Exception]:
        try:
            return self._serve(questions)
        except Exception as error:
            if len(questions) == 1 or isinstance(error, OUTAGES):
                return [error] * len(questions)
        return [self._serve_all([question])[0] for question in questions]  # one bad request must not fail the rest
