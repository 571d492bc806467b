"""Labelled examples that the judge is shown in its own prompt, on which agreement proves nothing."""

import re
from collections.abc import Mapping

from evalpin.calibration.labels import Label
from evalpin.pins.suite import Suite
from evalpin.runner.answers import text_of
from evalpin.suite.layout import JudgeFiles

# In words. A shorter output, such as "calm down", turns up in a prompt without having been pasted.
_TELLING = 6


def _words(text: str) -> str:
    """Without case, punctuation, line breaks or JSON's escapes for them, and with a space at each end."""
    words = re.findall(r"[\u3040-\u9fff]|[^\W_\u3040-\u9fff]+", re.sub(r"\\[nrt]", " ", text).casefold())
    return f" {' '.join(words)} "


def leaked(suite: Suite, judge: JudgeFiles, labels: Mapping[str, Label]) -> set[str]:
    rubrics = [suite.rubrics[name]["text"] for name in judge.settings.get("rubrics", [])]
    shown = _words("\n".join([suite.prompts[judge.name] or "", *rubrics]))

    def pasted(row: Label) -> bool:
        output = _words(text_of(row.answer["output"]))
        if output.isspace() or output not in shown:
            return False
        if len(output.split()) >= _TELLING:
            return True
        given = _words(" ".join(map(text_of, row.given.get("turns") or [row.given["input"]])))
        return len(given.split()) >= _TELLING / 2 and given in shown

    return {name for name, row in labels.items() if pasted(row)}
