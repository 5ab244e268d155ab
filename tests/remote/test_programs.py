"""The dispatchers for programs, with real shell processes, on both event loops."""

import asyncio
import os
from contextlib import asynccontextmanager

import pytest
import uvloop

from tests.support.waiting import eventually
from twinstep import Applied, Refused, Service, Unavailable
from twinstep.core.errors import Misconfigured
from twinstep.remote.programs import Crashed, Exec, Stdio
from twinstep.remote.services import Services

NOISY = 'head -c 2000000 /dev/zero | tr "\\0" x'


@asynccontextmanager
async def program(kind, script, *arguments, timeout_s=30, concurrency=1):
    command = ["sh", "-c", script, "sh", *map(str, arguments)]
    dispatcher = kind(command, timeout_s=timeout_s, concurrency=concurrency)
    try:
        yield lambda line="{}": dispatcher(line, key="k")
    finally:
        await dispatcher.close()


async def ended(pid_file):
    """Wait until the process is gone, or is a zombie that its new parent has yet to collect."""
    pid = (await eventually(lambda: pid_file.exists() and pid_file.read_text())).strip()

    async def gone():
        ps = await asyncio.create_subprocess_exec("ps", "-o", "stat=", "-p", pid, stdout=-1)
        return (await ps.communicate())[0][:1] in (b"", b"Z")

    return await eventually(gone, timeout_s=10)


@pytest.mark.parametrize("run", [asyncio.run, uvloop.run], ids=["asyncio", "uvloop"])
def test_a_large_line_passes_through_dev_stdin_and_dev_stdout(run):
    line, printed = '"' + "竜" * 100_000 + '"', []
    command = ["sh", "-c", "cat /dev/stdin > /dev/stdout"]
    copy = Exec(command, timeout_s=30, concurrency=1, on_output=printed.append)
    assert run(copy(line, key="k")) == Applied()
    assert printed == [f"{line}\n".encode()]


async def test_exit_0_acknowledges_a_line_that_the_program_never_read():
    async with program(Exec, "exit 0") as send:
        assert await send("1" * 500_000) == Applied()


@pytest.mark.parametrize(
    ("kind", "script"),
    [
        (Exec, """echo '{"refused": "full", "detail": "No room."}'; exit 1"""),
        (Stdio, """read line; echo '{"refused": "full", "detail": "No room."}'"""),
    ],
)
async def test_a_program_can_refuse(kind, script):
    async with program(kind, script) as send:
        assert await send() == Refused("full", "No room.")


@pytest.mark.parametrize(
    ("kind", "script", "error", "says"),
    [
        (Exec, "exit 3", Unavailable, "exited with status 3"),
        (Exec, """echo '{"code": "ECONNRESET"}'; exit 1""", Unavailable, "status 1"),
        (Exec, """echo '{"refused": "full"}'; kill -9 $$""", Crashed, "signal 9"),
        (Exec, NOISY, Unavailable, "printed more than"),
        (Exec, "yes", Unavailable, "printed more than"),
        (Stdio, "read line; echo no", Unavailable, "answered 'no'"),
        (Stdio, "read line; echo ' '", Unavailable, "answered ' '"),
        (Stdio, "read line; printf half", Crashed, "status 0 before it answered"),
        (Stdio, NOISY, Unavailable, "printed more than"),
    ],
)
async def test_anything_else_is_unknown(kind, script, error, says):
    async with program(kind, script) as send:
        with pytest.raises(error, match=says):
            await send()


@pytest.mark.parametrize("kind", [Exec, Stdio])
async def test_a_missing_program_is_named(kind):
    with pytest.raises(Misconfigured, match="cannot run no-such-program"):
        await kind(["no-such-program"], timeout_s=5, concurrency=1)("{}", key="k")


@pytest.mark.parametrize("kind", [Exec, Stdio])
async def test_a_hung_program_is_killed_with_its_children_and_replaced(kind, tmp_path):
    script = 'read line; [ -e "$1" ] || { sleep 600 & echo $! > "$1"; wait; }; echo'
    async with program(kind, script, tmp_path / "pid", timeout_s=1) as send:
        with pytest.raises(Crashed, match="no answer in 1 s"):
            await send()
        assert await ended(tmp_path / "pid")
        assert await send() == Applied()


@pytest.mark.parametrize("kind", [Exec, Stdio])
async def test_cancelling_a_message_kills_its_program(kind, tmp_path):
    async with program(kind, 'echo $$ > "$1"; sleep 600', tmp_path / "pid") as send:
        sending = asyncio.create_task(send())
        await eventually(lambda: (tmp_path / "pid").exists() and (tmp_path / "pid").read_text())
        sending.cancel()
        assert await ended(tmp_path / "pid")


async def test_waiting_for_a_turn_does_not_count_towards_the_timeout():
    async with program(Exec, "sleep 0.1", timeout_s=1.5) as send:
        assert await asyncio.gather(*(send() for _ in range(18))) == [Applied()] * 18


async def test_stdio_keeps_its_processes_and_lets_them_finish_at_the_end(tmp_path):
    script = """while read line; do echo $$ >> "$1"; printf '\\r\\n'; done; echo end >> "$1" """
    async with program(Stdio, script, tmp_path / "log", concurrency=3) as send:
        await asyncio.gather(*(send() for _ in range(30)))
    log = (tmp_path / "log").read_text().split()
    assert (len(set(log[:30])), log[30:]) == (3, ["end"] * 3)


async def test_a_stray_line_never_makes_one_steps_answer_pass_for_anothers():
    script = """while read line; do case $line in
        1) echo starting; sleep 0.2; echo ;;
        *) echo '{"refused": "full"}' ;;
    esac; done"""
    service = Service(stdio=["sh", "-c", script])
    async with Services(None) as services:
        with pytest.raises(Unavailable, match="starting"):
            await services.dispatch(service, "1", key="a")
        assert await services.dispatch(service, "2", key="b") == Refused("full")


async def test_no_descriptor_is_left_open():
    before = len(os.listdir("/dev/fd"))  # noqa: PTH208
    for kind in (Exec, Stdio):
        async with program(kind, "while read line; do echo; done", concurrency=5) as send:
            await asyncio.gather(*(send() for _ in range(20)))
    assert len(os.listdir("/dev/fd")) <= before  # noqa: PTH208
