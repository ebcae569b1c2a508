"""Runs the cells that the grader sends, one JSON line each, and sends back their outputs."""

import _thread
import ast
import asyncio
import base64
import bdb
import builtins
import importlib
import linecache
import os
import pdb
import signal
import sys
import sysconfig
import threading
import time
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from inspect import CO_COROUTINE, ismodule
from itertools import count
from json import dumps, loads
from marshal import loads as unmarshal
from pathlib import Path
from types import CodeType
from typing import IO, Any

import torch

from gradschool import check, load_ipython_extension
from gradschool import torch_internals as internals
from gradschool.check.isolation import silenced
from gradschool.code_analysis import is_definition
from gradschool.sandbox.worker import REACHED, SHOW
from gradschool.sandbox.worker.capture import CellOutputs, Shell, Stream
from gradschool.sandbox.worker.tamper_guard import TamperGuard
from gradschool.sandbox.worker.unavailable import Unavailable
from gradschool.sandbox.worker.warm_up import warm_up

# These are imported on first use, which would cost each submission a second or more.
_LAZY_IMPORTS = [
    "numpy",
    internals.COMPILER_MODULE,
    internals.SHAPES_MODULE,
    "gradschool.tracing.magic",
    "gradschool.practice",
    # Quick to import, but the tamper guard watches only what is loaded by now.
    "gradschool.check.compiling",
    "gradschool.check.data_parallel",
    "gradschool.check.operators",
]
_ANSWERED_PROMPTS = 100


class Interpreter:
    def __init__(self, *, warm: bool) -> None:
        for name in _LAZY_IMPORTS:
            importlib.import_module(name)
        # Or an answer could ask for its own solution. The sandbox hides the files too.
        sys.modules["gradschool.solver"] = None  # type: ignore[assignment]
        if warm:
            with silenced():
                check.begin()
                warm_up()
        self._shell = Shell.start()
        load_ipython_extension(self._shell)
        self._streams = Stream(self._shell, "stdout"), Stream(self._shell, "stderr")
        self._student = self._shell.user_ns
        self._student.update(exit=sys.exit, quit=sys.exit)
        # Set-up cells and tests have globals of their own, so that a student's variable cannot change them.
        self._trusted: dict[str, Any] = {"__name__": "__main__", "get_ipython": self._shell.get_ipython}
        self._reached: list[str] = []
        self._trusted |= {REACHED: self._reached.append, SHOW: self._show}
        self._protected = {*vars(builtins), *self._trusted, "__builtins__"}
        self._standard_library = [sysconfig.get_path("stdlib")]
        self._given: dict[str, Any] = {}
        self._unavailable = Unavailable()
        self._answer_names: set[str] = set()
        self._cell_numbers, self._prompts = count(1), count()
        self._settings = {name: os.environ[name] for name in ("GRADSCHOOL_DEVICE", "NBGRADER_EXECUTION")}
        self._expired = threading.Event()
        self._recursion_limit = sys.getrecursionlimit()
        builtins.input = self._input
        pdb.set_trace = sys.breakpointhook = lambda *_, **__: None
        # Every other debugger begins here.
        bdb.Bdb.set_trace = lambda *_, **__: None  # type: ignore[method-assign]
        self._guard = TamperGuard(self._shell)

    def serve(self, requests: IO[bytes], replies: IO[bytes]) -> None:
        pid = os.getpid()
        for line in requests:
            request = loads(line)
            number = request.pop("id")
            reply = (self._run(**request) if "role" in request else self._begin(**request)) | {"id": number}
            if os.getpid() != pid:
                # The cell forked, and only one of the two may answer.
                os._exit(0)
            replies.write(dumps(reply, default=str).encode() + b"\n")
            replies.flush()

    def _begin(
        self,
        folder: str | None,
        files: dict[str, str],
        current: str,
        fixed: list[str],
        answer_names: list[str],
    ) -> dict[str, Any]:
        os.chdir(folder or ".")
        for name, data in files.items():
            # A name that this file system refuses costs only that file.
            with suppress(OSError, ValueError):
                Path(name).parent.mkdir(parents=True, exist_ok=True)
                Path(name).write_bytes(base64.b64decode(data))
        self._guard.watch_files([Path(name).absolute() for name in fixed])
        with suppress(OSError, ValueError):
            Path(current).mkdir(parents=True, exist_ok=True)
            os.chdir(current)
        # As in a notebook: after the standard library, and before what is installed.
        sys.path[:] = [*self._standard_library, str(Path.cwd()), *sys.path]
        self._answer_names = set(answer_names)
        try:
            torch.zeros(1, device=self._settings["GRADSCHOOL_DEVICE"])
        except Exception as error:
            return {"outputs": [], "no_device": str(error).partition("\n")[0] or type(error).__name__}
        return {"outputs": []}

    def _input(self, prompt: object = "") -> str:
        """Presses Enter, but not for ever."""
        if next(self._prompts) >= _ANSWERED_PROMPTS:
            raise EOFError("nobody is there to answer input()")
        return ""

    def _show(self, value: object) -> None:
        if value is not None:
            self._shell.outputs.display({"text/plain": repr(value)}, "execute_result")

    def _run(
        self, role: str, seconds: float, source: str = "", code: str = "", definitions_only: bool = False
    ) -> dict[str, Any]:
        """A student's cell comes as `source`, and the lesson's as `code`, already compiled."""
        self._shell.outputs = CellOutputs()
        sys.stdout, sys.stderr = self._streams
        sys.setrecursionlimit(self._recursion_limit)
        tampered: list[str] = []
        began = time.process_time()
        with _interrupted_after(seconds) as self._expired:
            if role == "student":
                errors = self._run_students(source, definitions_only)
            elif role == "setup":
                errors = self._run_setup(unmarshal(base64.b64decode(code)))
            else:
                run = self._run_plain_test if role == "plain test" else self._run_check
                errors = self._run_test(run, unmarshal(base64.b64decode(code)), tampered)
        return {
            "outputs": self._shell.outputs.finish(errors),
            "reached": self._reached,
            "tampered": tampered,
            "timed_out": self._expired.is_set(),
            "cpu_seconds": time.process_time() - began,
        }

    def _run_setup(self, code: CodeType) -> list[dict[str, Any]]:
        before = dict(self._trusted)
        errors = self._run_trusted(code)
        made = {k: v for k, v in self._trusted.items() if k not in before or before[k] is not v}
        made = {name: value for name, value in made.items() if not name.startswith("__")}
        self._student.update(made)
        self._given |= {name: value for name, value in made.items() if name not in self._answer_names}
        self._protected |= self._given.keys()
        return errors

    def _run_test(
        self, run: Callable[[CodeType], list[dict[str, Any]]], code: CodeType, tampered: list[str]
    ) -> list[dict[str, Any]]:
        tampered += self._guard.restore()
        # `check = torch.allclose(...)` is an accident, and harms nothing.
        theirs = self._student.get("check", check)
        tampered += ["check"] * (theirs is not check and hasattr(theirs, "exercise"))
        # An import may patch torch once, in all innocence. Only a second time voids the test.
        for _ in range(2):
            self._shell.outputs = CellOutputs()
            os.environ.update(self._settings)
            errors = run(code)
            if not (changed := self._guard.restore()):
                return errors
            tampered += changed
        return [_error("Tampered", "the answer changed the checks while it was being tested")]

    def _run_check(self, code: CodeType) -> list[dict[str, Any]]:
        errors = self._run_trusted(code, sees_students=True)
        return self._retry_unshadowed(code, errors) if errors and not self._expired.is_set() else errors

    def _run_plain_test(self, code: CodeType) -> list[dict[str, Any]]:
        """Among the student's variables, as in nbgrader, but with the set-up's and Python's own functions."""
        given = vars(builtins) | {k: v for k, v in self._given.items() if callable(v) or ismodule(v)}
        used = {
            name: given[name] for name in code.co_names if name in given and name not in self._answer_names
        }
        shadows = {k: self._student[k] for k, v in used.items() if self._student.get(k, v) is not v}
        self._student |= {k: used[k] for k in shadows} | {k: self._trusted[k] for k in (REACHED, SHOW)}
        self._student["__builtins__"] = builtins
        with warnings.catch_warnings(action="ignore"):
            errors = self._run_lessons(code, self._student)
        self._student |= shadows
        return errors

    def _retry_unshadowed(self, code: CodeType, errors: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """A scratch cell may have reused a set-up name, such as `F`, that a correct answer relies on."""
        shadows = {k: self._student[k] for k, v in self._given.items() if self._student.get(k, v) is not v}
        if not shadows.keys() - {"check"}:
            return errors
        first, self._shell.outputs = self._shell.outputs, CellOutputs()
        self._student.update({name: self._given[name] for name in shadows})
        still_fails = self._run_trusted(code, sees_students=True)
        self._student.update(shadows)
        if still_fails:
            self._shell.outputs = first
        return still_fails and errors

    def _run_trusted(self, code: CodeType, *, sees_students: bool = False) -> list[dict[str, Any]]:
        if sees_students:
            self._trusted.update({k: v for k, v in self._student.items() if k not in self._protected})
        return self._run_lessons(code, self._trusted)

    def _run_lessons(self, code: CodeType, names: dict[str, Any]) -> list[dict[str, Any]]:
        self._reached.clear()
        try:
            _evaluate(code, names)
        except BaseException as error:
            lines = [n for frame, n in traceback.walk_tb(error.__traceback__) if frame.f_code is code]
            return [self._describe(error, with_lines=False) | {"line": max(lines, default=0)}]
        return []

    def _run_students(self, source: str, definitions_only: bool) -> list[dict[str, Any]]:
        """After an error the cell still makes its definitions, so a stray line costs nothing."""
        # The set-up has run first, and the student's `%reset` may have stood above it.
        self._student.update(self._given | self._student)
        file = f"<cell {next(self._cell_numbers)}>"
        try:
            python = self._shell.transform_cell(source)
            statements = ast.parse(python, file).body
        except Exception as error:
            return [self._describe(error, with_lines=True)]
        linecache.cache[file] = (len(python), None, python.splitlines(keepends=True), file)
        errors: list[dict[str, Any]] = []
        for statement in statements:
            # For the student, a cell went on past a line that fails only here.
            has_stopped = definitions_only or any(not error["needs"] for error in errors)
            if has_stopped and not is_definition(statement, calls_nothing=definitions_only):
                continue
            try:
                self._run_statement(statement, file, shown=statement is statements[-1])
            except BaseException as error:
                errors.append(self._describe(error, with_lines=True))
                if errors[-1]["needs"]:
                    self._unavailable.lose(statement, errors[-1]["needs"])
        with suppress(Exception):
            # This is when matplotlib shows its figures.
            self._shell.events.trigger("post_execute")
        return errors[:1]

    def _run_statement(self, statement: ast.stmt, file: str, *, shown: bool) -> None:
        # IPython's compiler keeps a `from __future__` import in force for the later cells.
        compiler = self._shell.compile
        with compiler.extra_flags(ast.PyCF_ALLOW_TOP_LEVEL_AWAIT):
            if shown and isinstance(statement, ast.Expr):
                code = compiler(ast.Expression(statement.value), file, "eval")
            else:
                code = compiler(ast.Module([statement], []), file, "exec")
        self._show(_evaluate(code, self._student))

    def _describe(self, error: BaseException, *, with_lines: bool) -> dict[str, Any]:
        name, value, needs = type(error).__name__, "", ""
        with suppress(Exception):
            needs = self._unavailable.needed_by(error)
            value = str(error)[:1000]
        if isinstance(error, check.CheckFailed):
            return _error(name, "", error._render_traceback_()) | {"needs": needs}
        frames = [x for x in traceback.extract_tb(error.__traceback__) if x.filename.startswith("<cell")]
        lines = [f"line {frame.lineno}: {(frame.line or '')[:200]}" for frame in frames[-5:] if with_lines]
        return _error(name, value, [*lines, f"{name}: {value}"]) | {"needs": needs}


def _evaluate(code: CodeType, names: dict[str, Any]) -> Any:
    result = eval(code, names)
    return asyncio.run(result) if code.co_flags & CO_COROUTINE else result


@contextmanager
def _interrupted_after(seconds: float) -> Iterator[threading.Event]:
    expired = threading.Event()

    def interrupt(*_: object) -> None:
        expired.set()
        raise KeyboardInterrupt

    signal.signal(signal.SIGINT, interrupt)
    if hasattr(signal, "setitimer"):
        signal.signal(signal.SIGALRM, interrupt)
        signal.setitimer(signal.ITIMER_REAL, seconds)
        yield expired
        signal.setitimer(signal.ITIMER_REAL, 0)
    else:
        timer = threading.Timer(seconds, _thread.interrupt_main)
        timer.start()
        yield expired
        timer.cancel()


def _error(name: str, value: str, lines: list[str] | None = None) -> dict[str, Any]:
    return {
        "output_type": "error",
        "ename": name,
        "evalue": value,
        "traceback": lines or [f"{name}: {value}"],
    }
