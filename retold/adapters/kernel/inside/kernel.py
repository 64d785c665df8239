"""Runs one cell: loads the notebook's variables, runs the code, saves them, and reports in a file."""

import ast
import base64
import builtins
import importlib.util
import io
import json
import linecache
import os
import re
import sys
import traceback
from contextlib import suppress
from inspect import CO_COROUTINE
from pathlib import Path
from types import ModuleType
from typing import Any

_REPRESENTATIONS = {
    "text/html": "_repr_html_",
    "text/markdown": "_repr_markdown_",
    "text/latex": "_repr_latex_",
    "image/svg+xml": "_repr_svg_",
    "image/png": "_repr_png_",
    "image/jpeg": "_repr_jpeg_",
}
_NO_MAGIC = "IPython's % and ! lines are not Python. Use install_dependencies for packages, subprocess for commands."


class Outputs:
    def __init__(self, limit: int) -> None:
        self.items: list[dict[str, object]] = []
        self.cut, self._limit, self._room = False, limit, 2 * limit

    def display(self, *values: object, kind: str = "display_data") -> None:
        for value in values:
            data = {"text/plain": repr(value)[: self._limit + 1]}
            for media_type, method in _REPRESENTATIONS.items():
                with suppress(Exception):
                    if isinstance(shown := getattr(value, method)(), str | bytes):
                        data[media_type] = shown if isinstance(shown, str) else base64.b64encode(shown).decode()
            self._add(kind, data)

    def _add(self, kind: str, data: dict[str, str]) -> None:
        if sum(map(len, data.values())) > self._room:
            data, self.cut = {"text/plain": data["text/plain"]}, True
        if self._room > 0 or kind == "execute_result":
            self._room -= sum(map(len, data.values())) + 50
            self.items.append({"output_type": kind, "data": data})

    def add_figures(self) -> None:
        if pyplot := sys.modules.get("matplotlib.pyplot"):
            for figure in map(pyplot.figure, pyplot.get_fignums()):
                figure.savefig(image := io.BytesIO(), format="png", bbox_inches="tight")
                png = base64.b64encode(image.getvalue()).decode()
                self._add("display_data", {"text/plain": repr(figure), "image/png": png})
            pyplot.close("all")

    def add_error(self, error: BaseException, source: str) -> None:
        frames = error.__traceback__
        while frames and not frames.tb_frame.f_code.co_filename.startswith("<cell"):
            frames = frames.tb_next
        lines = "".join(traceback.format_exception(type(error), error, frames))[-self._limit :].splitlines()
        if isinstance(error, SyntaxError) and re.search(r"(?m)^\s*[%!]", source):
            lines.append(_NO_MAGIC)
        value = str(error)[: self._limit]
        self.items.append({"output_type": "error", "ename": type(error).__name__, "evalue": value, "traceback": lines})


def _run(source: str, name: str, namespace: dict[str, Any]) -> object:
    """Returns the value of a last expression, unless a semicolon hides it."""
    source = re.sub(r"(?m)^%matplotlib\b.*", "", source)  # figures are shown anyway
    linecache.cache[name] = len(source), None, source.splitlines(keepends=True), name
    body, value = ast.parse(source, name).body, None
    steps: list[tuple[ast.Module | ast.Expression, str]] = [(ast.Module(body, []), "exec")]
    if body and isinstance(last := body[-1], ast.Expr) and not source.rstrip().endswith(";"):
        steps = [(ast.Module(body[:-1], []), "exec"), (ast.Expression(last.value), "eval")]
    for code in [compile(tree, name, mode, ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, True) for tree, mode in steps]:
        value = eval(code, namespace)
        if code.co_flags & CO_COROUTINE:
            value = importlib.import_module("asyncio").run(value)
    return value


def _module(name: str, path: Path | str) -> Any:
    """By its path, so that none of the server's other packages can be imported."""
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def main(order_file: Path, report_file: Path, saved: Path) -> None:
    order, pid = json.loads(order_file.read_bytes()), os.getpid()
    _module("cloudpickle", order["cloudpickle"])
    variables = _module("_retold_variables", Path(__file__).with_name("variables.py"))
    outputs, notes, source = Outputs(order["limit"]), list[str](), order["source"]
    sys.modules["_retold_kernel"], sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
    namespace, vars(builtins)["display"], sys.argv = vars(sys.modules["__main__"]), outputs.display, [""]
    sys.path.insert(0, "")
    try:
        if saved.exists():
            variables.load(saved, namespace)
    except Exception as error:
        notes.append(f"the earlier variables could not be loaded ({error!r:.200}); run their cells again")
    try:
        if (value := _run(source, order["name"], namespace)) is not None:
            namespace["_"] = value
            outputs.display(value, kind="execute_result")
        outputs.add_figures()
    except BaseException as error:
        if not (isinstance(error, SystemExit) and not error.code):
            outputs.add_error(error, source)
    if os.getpid() != pid:  # the cell forked
        return
    kept = list[str]()
    try:
        kept, lost = variables.save(saved, namespace)
        if lost:
            notes.append(f"later cells will not have {', '.join(lost):.500}, which cannot be pickled")
    except Exception as error:
        notes.append(f"the variables could not be saved ({error!r:.200}), and stay as they were before this cell")
    report = {"outputs": outputs.items, "cut": outputs.cut, "variables": kept[:1000], "notes": notes}
    report_file.write_text(json.dumps(report))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
    os._exit(0)  # waits for no thread that the cell has left running
