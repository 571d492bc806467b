"""Which git hooks are in place, and what is left to do."""

from pathlib import Path
from typing import Any

from evalpin.git.hooks import Hook, HookSetup
from evalpin.report.document import Code, Document, Paragraph, Span, Style, Table

_STYLES: dict[str, Style] = {"installed": "good", "missing": "warn", "broken": "bad"}
_OWNERS = {
    "husky": "husky manages the hooks here",
    "lefthook": "lefthook manages the hooks here",
    "shared": "The hooks' folder is not this clone's alone",
}


def hooks_json(setup: HookSetup) -> dict[str, Any]:
    return {
        "active": setup.active,
        "folder": str(setup.folder),
        "manager": setup.manager and setup.manager.name,
        "hooks": {
            hook.name: {
                "state": hook.state,
                "path": str(hook.path),
                "earlier": hook.earlier and str(hook.earlier),
                "fault": hook.fault,
                "add": hook.addition,
            }
            for hook in setup.hooks
        },
    }


def _short(path: Path) -> str:
    here = Path.cwd()
    return str(path.relative_to(here) if path.is_relative_to(here) else path)


def _detail(hook: Hook) -> str:
    if hook.state == "missing":
        return f"an earlier hook is kept in {_short(hook.earlier)}" if hook.earlier else ""
    if hook.fault:
        return f"{_short(hook.path)}: {hook.fault}"
    return _short(hook.path) + (f", after {hook.earlier.name}" if hook.earlier else "")


def _table(setup: HookSetup) -> Table:
    rows = [(hook.name, Span(hook.state, _STYLES[hook.state]), Span(_detail(hook))) for hook in setup.hooks]
    return Table(("hook", "state", "file"), rows, "lll", headed=False)


def hooks_document(setup: HookSetup) -> Document:
    document: Document = [_table(setup)]
    if not setup.manager:
        step = Paragraph([Span("next:", "bold"), " run `evalpin hooks install`"])
        return document if setup.active else [*document, step]
    additions: dict[Path, list[str]] = {}
    for hook in setup.hooks:
        if hook.addition:
            additions.setdefault(hook.path, []).extend(hook.addition.split("\n"))
    if additions:
        document.append(Paragraph(f"{_OWNERS[setup.manager.name]}, so evalpin writes nothing."))
    for path, lines in additions.items():
        verb = "Add to " if path.exists() else "Create "
        mode = ", and make it executable" if not path.exists() and setup.folder == path.parent else ""
        document += [Paragraph([verb, Span(_short(path), "bold"), f"{mode}:"]), Code(list(map(Span, lines)))]
    if additions and setup.manager.name == "lefthook":
        document.append(Paragraph("Then run `lefthook install`."))
    return document


def removal_document(setup: HookSetup) -> Document:
    left = dict.fromkeys(hook.path for hook in setup.hooks if hook.state != "missing")
    return [
        _table(setup),
        *(Paragraph(["Remove the call of evalpin from ", Span(_short(path), "bold")]) for path in left),
    ]
