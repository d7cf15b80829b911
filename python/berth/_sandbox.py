"""A sandbox, for blocking code and for asyncio."""

import weakref
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any, Generic, Self, TypeVar, Unpack, cast

from . import _commands, _repositories, _snapshots
from ._api import Api, Request, default_api
from ._arguments import Duration, Metadata, StrPath, duration, given, to_dict
from ._backends import Async, B, Blocking
from ._commands import Command, CommandOptions, Process
from ._create import CreateOptions, create, name_fields, resolve_sandbox
from ._events import read_events
from ._files import Files
from ._methods import Resource, generator, method, run_blocking
from ._models import Change, Event, ProcessInfo, Result, SandboxInfo, Snapshot, parse
from ._network import Network
from ._operations import delete_after, delete_sandboxes, fork_sandbox, operate
from ._ports import Ports
from ._reading import SnapshotFiles

S = TypeVar("S")
"""Sandbox or AsyncSandbox. `Self` would not pass through the decorators."""
UntouchedForks = dict[str, weakref.ref[Any]]
"""The forks of one sandbox whose id the program has not used, by that id."""


class BaseSandbox(Resource[B], Generic[B, S]):
    """Each method that changes the sandbox returns when the change is complete.

    A snapshot may be given as a `Snapshot`, its id or its label.
    """

    def __init__(self, api: Api[B], sandbox_id: str) -> None:
        super().__init__(api)
        self._id = sandbox_id
        self._untouched_forks: UntouchedForks = {}
        self._parents_untouched_forks: UntouchedForks = {}

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._id}>"

    @property
    def id(self) -> str:
        # Every method gets the id here.
        self._parents_untouched_forks.pop(self._id, None)
        return self._id

    @property
    def files(self) -> Files[B]:
        return Files(self._api, self.id)

    @property
    def network(self) -> Network[B]:
        return Network(self._api, self.id)

    @property
    def ports(self) -> Ports[B]:
        return Ports(self._api, self.id)

    # Commands

    @method
    async def run(
        self,
        command: Command,
        *,
        input: str | bytes | None = None,
        check: bool = False,
        **options: Unpack[CommandOptions],
    ) -> Result:
        """Runs text with /bin/sh, or a list of arguments with no shell, and waits for its end.

        The command runs once, however often the request is retried. It runs on if this call is
        interrupted. With `check`, a failure raises CommandError, and truncated output raises
        OutputLostError.
        """
        return await _commands.execute(self._api, self.id, command, input, options, check)

    @method
    async def spawn(
        self, command: Command, *, stdin: bool = False, **options: Unpack[CommandOptions]
    ) -> Process[B]:
        """Starts a command in the background. With `stdin`, its input stays open for `write`."""
        return await _commands.start(self._api, self.id, command, stdin, options)

    @method
    async def attach(self, process_id: str) -> Process[B]:
        """Returns a command that was started earlier, with its output from the beginning.

        Each `Process` for a command gets all of its output.
        """
        return await _commands.attach(self._api, self.id, process_id)

    @method
    async def processes(self) -> list[ProcessInfo]:
        """Returns the commands that are running."""
        processes = await self._api.collect(f"{self._path}/processes")
        return [parse(ProcessInfo, each) for each in processes]

    # Checkpoints and forks

    @method
    async def checkpoint(self, label: str | None = None) -> Snapshot:
        """Takes a snapshot of memory and disk. Only one with a label outlives the sandbox."""
        return await _snapshots.checkpoint(self._api, self.id, label)

    @method
    async def rollback(self, snapshot: Snapshot | str) -> None:
        """Returns memory and disk to a snapshot. What no snapshot has is lost."""
        await self._act("rollback", snapshot_name=await self._resolve(snapshot))

    @method
    async def fork(
        self,
        count: int = 1,
        *,
        snapshot: Snapshot | str | None = None,
        metadata: Metadata | None = None,
    ) -> list[S]:
        """Makes running copies of the sandbox as it is now, or of a snapshot: all of them or none.

        They do not depend on this sandbox. But leaving its `with` block deletes the copies that the
        program has neither touched nor kept, and on an exception all that it has not touched.
        """
        body = given(
            count=count,
            snapshot_id=None if snapshot is None else await self._resolve(snapshot),
            metadata=to_dict("metadata", metadata),
        )
        ids = await fork_sandbox(self._api, Request("POST", f"{self._path}:fork", body))
        forks = [type(self)(self._api, each) for each in ids]
        for fork in forks:
            fork._parents_untouched_forks = self._untouched_forks
            self._untouched_forks[fork._id] = weakref.ref(fork)
        return cast(list[S], forks)

    @method
    async def diff(
        self, old: Snapshot | str, new: Snapshot | str | None = None, *, path: StrPath = "/"
    ) -> list[Change]:
        """Returns the files at or below `path` that have changed from `old` to `new`, or to now."""
        old_id = await self._resolve(old)
        if new is None:
            return await _snapshots.diff_with_sandbox(self._api, old_id, self.id, path)
        return await _snapshots.diff(self._api, old_id, await self._resolve(new), path)

    @method
    async def files_at(self, snapshot: Snapshot | str) -> SnapshotFiles[B]:
        """Returns a snapshot's files, which can be read with no VM."""
        return SnapshotFiles(self._api, f"/snapshots/{await self._resolve(snapshot)}")

    @method
    async def snapshots(self) -> list[Snapshot]:
        """Returns its snapshots, newest first."""
        snapshots = await self._api.collect(f"{self._path}/snapshots")
        return [parse(Snapshot, each) for each in snapshots]

    # Repositories

    @method
    async def push(self, repo: StrPath = ".", *, force: bool = False) -> None:
        """Sends a local repository's commits and changes, by running `berth push`.

        Without `force`, it raises ProgramError if that would overwrite the sandbox's own work.
        """
        await _repositories.push(self._api, self.id, repo, force)

    @method
    async def pull(
        self, repo: StrPath = ".", *, branch: str | None = None, allow_ignored: bool = False
    ) -> str:
        """Writes the sandbox's work to a local branch by running `berth pull`. Returns its summary.

        The branch is berth/NAME by default. Your files and your other branches do not change.
        """
        return await _repositories.pull(self._api, self.id, repo, branch, allow_ignored)

    # The lifecycle

    @method
    async def info(self) -> SandboxInfo:
        return parse(SandboxInfo, await self._api.call("GET", self._path))

    @method
    async def update(
        self,
        *,
        name: str | None = None,
        metadata: Metadata | None = None,
        vcpu: int | None = None,
        memory_mib: int | None = None,
    ) -> None:
        """Gives it an unused name, replaces its metadata, or changes its size if it is stopped."""
        body = given(
            **name_fields(name),
            metadata=to_dict("metadata", metadata),
            resources=given(vcpu=vcpu, memory_mib=memory_mib) or None,
        )
        await operate(self._api, Request("PATCH", self._path, body))

    @method
    async def set_idle_timeout(self, timeout: Duration) -> None:
        """Changes how long it may go unused, and restarts that timer."""
        body = {"timeout": duration("timeout", timeout)}
        await self._api.call("POST", f"{self._path}:set_timeout", body)

    @method
    async def pause(self) -> None:
        """Stops its CPUs. Its memory stays on the node."""
        await self._act("pause")

    @method
    async def suspend(self) -> None:
        """Stores memory and disk durably, and frees the VM."""
        await self._act("suspend")

    @method
    async def wake(self) -> None:
        """Continues a paused or suspended sandbox, with its processes."""
        await self._act("wake")

    @method
    async def stop(self, *, force: bool = False) -> None:
        """Stores only the disk, and frees the VM; with `force`, even if the guest cannot flush."""
        await self._act("kill" if force else "stop")

    @method
    async def start(self) -> None:
        """Boots the disk of a stopped, suspended or failed sandbox."""
        await self._act("start")

    @method
    async def delete(self) -> None:
        """Deletes it with its snapshots that have no label, unless it is gone already."""
        await delete_sandboxes(self._api, [self.id])

    @generator
    async def events(
        self,
        *,
        type: str | None = None,
        since: Duration | None = None,
        after: int | None = None,
        follow: bool = True,
    ) -> AsyncGenerator[Event, None]:
        """Like `Client.events`, for this sandbox alone."""
        async with aclosing(read_events(self._api, self.id, type, since, after, follow)) as events:
            async for event in events:
                yield event

    @property
    def _path(self) -> str:
        return f"/sandboxes/{self.id}"

    async def _act(self, action: str, **body: Any) -> None:
        await operate(self._api, Request("POST", f"{self._path}:{action}", body or None))

    async def _resolve(self, snapshot: Snapshot | str) -> str:
        return await _snapshots.resolve_snapshot(self._api, snapshot, self.id)

    async def _exit(self, error: BaseException | None) -> None:
        forks = self._untouched_forks.copy()
        if error is not None:
            await delete_after(self._api, error, [self.id, *forks])
            return
        # A loop over `fork()` that ends early leaves copies that nothing refers to any more.
        ids = [self.id, *(each for each, reference in forks.items() if reference() is None)]
        try:
            await self._api.backend.shield(lambda: delete_sandboxes(self._api, ids))
        except KeyboardInterrupt as interruption:
            await delete_after(self._api, interruption, ids)
            raise


class Sandbox(BaseSandbox[Blocking, "Sandbox"]):
    """A microVM. Leaving its `with` block deletes it, also on an exception or Ctrl-C.

    `create` and `get` find the stack as the `berth` program does. For another, use a `Client`.
    """

    @classmethod
    def create(cls, **options: Unpack[CreateOptions]) -> Self:
        """Returns a new, running sandbox.

        A wrong argument raises before anything is created. If the sandbox fails to start or this is
        interrupted, it is deleted, provided that the API can be reached.
        """
        api = default_api(Blocking)
        return cls(api, run_blocking(create(api, options)))

    @classmethod
    def get(cls, id_or_name: str) -> Self:
        """Returns a sandbox that exists, in whatever state it is."""
        api = default_api(Blocking)
        return cls(api, run_blocking(resolve_sandbox(api, id_or_name)))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        run_blocking(self._exit(error))


class AsyncSandbox(BaseSandbox[Async, "AsyncSandbox"]):
    """`Sandbox` for asyncio. Leaving its `async with` block deletes it, also on cancellation."""

    @classmethod
    async def create(cls, **options: Unpack[CreateOptions]) -> Self:
        """Like `Sandbox.create`."""
        api = default_api(Async)
        return cls(api, await create(api, options))

    @classmethod
    async def get(cls, id_or_name: str) -> Self:
        """Returns a sandbox that exists, in whatever state it is."""
        api = default_api(Async)
        return cls(api, await resolve_sandbox(api, id_or_name))

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        await self._exit(error)
