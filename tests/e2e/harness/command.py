"""A running command of the user's, in a pipe or on a terminal, and what it printed."""

import fcntl
import json
import os
import re
import select
import struct
import subprocess
import termios
import time
from collections import defaultdict
from contextlib import suppress

TIMEOUT = 90
TASK_LINE = re.compile(r"\[([\w-]+\.\d+)\] ?(.*)")
COLOUR = re.compile(r"\x1b\[[0-9;]*m")


class Command:
    """Output is read only while a test waits, so a test that does not is a slow reader."""

    def __init__(self, machine, argv, **options):
        self.argv = argv
        self.raw_stdout = bytearray()
        self.raw_stderr = bytearray()
        self._streams = {}
        self._start(machine, options)

    def _start(self, machine, options):
        (out, out_end), (err, err_end) = os.pipe(), os.pipe()
        self.process = machine.popen(
            self.argv,
            stdin=subprocess.DEVNULL,
            stdout=out_end,
            stderr=err_end,
            start_new_session=True,
            **options,
        )
        os.close(out_end)
        os.close(err_end)
        self._streams = {out: self.raw_stdout, err: self.raw_stderr}

    def __repr__(self):
        return (
            f"{self.argv} with status {self.process.poll()}\n"
            f"--- stdout\n{self.stdout[-4000:]}\n--- stderr\n{self.stderr[-4000:]}"
        )

    @property
    def status(self):
        return self.process.returncode

    @property
    def stdout(self):
        return self.raw_stdout.decode(errors="replace")

    @property
    def stderr(self):
        return self.raw_stderr.decode(errors="replace")

    @property
    def output(self):
        return self.stdout + self.stderr

    @property
    def json(self):
        return json.loads(self.stdout)

    @property
    def lines(self):
        """Each task's lines. Anything else on stdout is an error."""
        lines = defaultdict(list)
        for line in self.stdout.split("\n")[:-1]:
            match = TASK_LINE.fullmatch(line)
            assert match, f"{line[:200]!r} is no task's line, in {self}"
            lines[match[1]].append(match[2])
        return dict(lines)

    @property
    def reports(self):
        """For each task, the JSON of its last line."""
        return {task: json.loads(lines[-1]) for task, lines in self.lines.items()}

    def expect(self, text, count=1):
        """Reads until the output holds `text` that many times."""
        self.read_until(lambda: self.output.count(text) >= count, f"{count} of {text!r}")
        return self

    def read_until(self, condition, what, timeout=TIMEOUT):
        deadline = time.monotonic() + timeout
        while not condition():
            assert self._may_print(), f"the output ended without {what}: {self}"
            assert time.monotonic() < deadline, f"gave up waiting for {what}: {self}"
            self._read(0.05)

    def finish(self, status=0, timeout=TIMEOUT):
        """Waits for the end, and checks the exit status unless that is None.

        The pipes must close too: `id=$(muster run -d)` hangs if anything keeps one open.
        """
        self.read_until(lambda: not self._streams, "the end of the output", timeout)
        self.process.wait(timeout)
        assert status in (None, self.status), f"expected status {status} of {self}"
        return self

    def close(self):
        self.process.kill()
        self.process.wait()
        self.close_output()

    def close_output(self):
        while self._streams:
            os.close(self._streams.popitem()[0])

    def close_stdout(self):
        self._end(next(fd for fd, stream in self._streams.items() if stream is self.raw_stdout))

    def _may_print(self):
        return bool(self._streams)

    def _read(self, timeout):
        ready = select.select(list(self._streams), [], [], timeout)[0]
        for descriptor in ready:
            chunk = b""
            # A terminal reports its end as an error.
            with suppress(OSError):
                chunk = os.read(descriptor, 1 << 20)
            self._streams[descriptor] += chunk
            if not chunk:
                self._end(descriptor)
        return bool(ready)

    def _end(self, descriptor):
        os.close(descriptor)
        del self._streams[descriptor]


class TerminalCommand(Command):
    """Has a controlling terminal, on which everything counts as stdout."""

    def _start(self, machine, options):
        self._terminal, self._device = os.openpty()
        fcntl.ioctl(self._device, termios.TIOCSWINSZ, struct.pack("4H", 40, 200, 0, 0))
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), self._device)
        self.process = machine.popen(["setsid", "--ctty", *self.argv], **streams, **options)
        self._streams = {self._terminal: self.raw_stdout}
        self._ended = False

    def type(self, keys):
        os.write(self._terminal, keys.encode())

    def press_ctrl_c(self):
        self.type("\x03")

    def answer(self, secret):
        """Types once the echo is off, since a prompt discards what was typed before that."""
        self.read_until(
            lambda: not termios.tcgetattr(self._device)[3] & termios.ECHO, "the echo to go off"
        )
        self.type(f"{secret}\n")

    def finish(self, status=0, timeout=TIMEOUT):
        self.read_until(lambda: self._ended, "the command's end", timeout)
        assert status in (None, self.status), f"expected status {status} of {self}"
        return self

    def close_output(self):
        """Closes the terminal's window."""
        if self._streams:
            os.close(self._device)
        super().close_output()

    def _may_print(self):
        return not self._ended

    def _read(self, timeout):
        """The terminal stays open for `answer` to inspect, so its end is silence after the exit."""
        exited = self.process.poll() is not None
        was_ready = super()._read(0 if exited else timeout)
        self._ended = exited and not was_ready
        return was_ready
