"""Watches over one program, so that it can outlive ivcore and still be collected, timed out or stopped.

Run as a script in the run's folder, with the standard library alone:
`supervisor.py LOCK_DESCRIPTOR TIME_LIMIT COMMAND...`. The lock is held until the ending is on the disk.
"""

import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

NOTES = ".ivcore"
ENDING, STOP = f"{NOTES}/ending", f"{NOTES}/stop"
"""An ending is `exit CODE`, or else the reason why the results cannot be trusted."""
STDOUT, STDERR = "stdout.txt", "stderr.txt"
_POLL_SECONDS = 0.1


def signal_name(number: int) -> str:
    return f"signal {number} ({signal.strsignal(number)})"


def over_time(limit: float) -> str:
    return f"it passed the time limit of {limit:g} s"


def _supervise(lock: int, limit: float, command: list[str]) -> str | None:
    """How the program ended; nothing if it was stopped from outside, and so should be run again."""
    signals: list[int] = []
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda received, _: signals.append(received))
    with Path(STDOUT).open("wb") as out, Path(STDERR).open("wb") as err:
        try:
            # The program holds the lock too, so that it is not started twice if this process is killed.
            program = subprocess.Popen(command, stdout=out, stderr=err, process_group=0, pass_fds=[lock])
        except OSError as error:
            return f"{command[0]} could not be started ({error.strerror})"
    deadline = time.monotonic() + limit
    waiter = threading.Thread(target=program.wait)
    waiter.start()
    while waiter.is_alive() and not (signals or Path(STOP).exists() or time.monotonic() > deadline):
        waiter.join(_POLL_SECONDS)
    code = program.returncode
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(program.pid, signal.SIGKILL)
    waiter.join()
    if signals:
        # A batch system or a shutdown signals every process: the program may have tidied up and left half its results.
        return None
    if code is None:
        return over_time(limit) if time.monotonic() > deadline else None
    return f"exit {code}" if code >= 0 else f"the program was killed by {signal_name(-code)}"


def _sync(path: Path) -> None:
    with suppress(OSError):
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _main() -> None:
    if (ending := _supervise(int(sys.argv[1]), float(sys.argv[2]), sys.argv[3:])) is None:
        return
    partial = Path(f"{ENDING}.partial")
    partial.write_text(ending, encoding="utf-8")
    # After a power cut, the ending must not be there without the results.
    for path in Path().rglob("*"):
        if not path.is_symlink() and (path.is_file() or path.is_dir()):
            _sync(path)
    partial.replace(ENDING)
    _sync(Path(NOTES))


if __name__ == "__main__":
    _main()
