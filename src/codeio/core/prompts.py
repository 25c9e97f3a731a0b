"""Prompts from Jinja templates: the packaged ones, or a user's own."""

import re
from collections.abc import Iterable
from pathlib import Path

import jinja2
from jinja2.sandbox import SandboxedEnvironment

from codeio.core import codec
from codeio.core.errors import CodeIOError
from codeio.core.records import Question

OPENED_TOKENS = 64  # Room for the rest of an answer that was opened for the model.
_PACKAGED = Path(__file__).parents[1] / "templates"
# Most models write theirs as <|name|>. A trainer would read one as the start or the end of a turn.
_CHAT_TOKEN = re.compile(
    r"<[|\uff5c][\w\u2581.-]+[|\uff5c]>|<(?:start|end)_of_turn>|<[be]os>|</s>|\[/?INST\]"
)


def chat_token(texts: Iterable[str]) -> str:
    """Give the first chat token, such as `<|im_end|>`, that these texts hold; or ""."""
    return next((found[0] for found in map(_CHAT_TOKEN.search, texts) if found), "")


def _arguments(given: str) -> str:
    """Write an input as in a call, such as `n=3, word='a'`."""
    return ", ".join(f"{name}={value!r}" for name, value in codec.decode(given).items())


class Template:
    """A packaged template by its name, or a file by its path from the project."""

    def __init__(self, name: str, root: Path) -> None:
        packaged = _PACKAGED / f"{name}.jinja"
        self._path = packaged if packaged.is_file() else root / name
        environment = SandboxedEnvironment(undefined=jinja2.StrictUndefined, trim_blocks=True)
        environment.filters["arguments"] = _arguments
        try:
            self.text = self._path.read_text(encoding="utf-8-sig")
            self._template = environment.from_string(self.text)
        except (OSError, UnicodeError) as error:
            raise CodeIOError(f"The template {name} cannot be read: {error}") from error
        except jinja2.TemplateSyntaxError as error:
            raise CodeIOError(f"{self._path}, line {error.lineno}: {error.message}") from error

    def render(self, **values: object) -> str:
        try:
            return self._template.render(values).strip()
        except Exception as error:  # An expression in it can raise anything.
            raise CodeIOError(f"{self._path}: {error}. It is given {', '.join(values)}.") from error

    def ask(
        self, question: Question, *, query: bool = True, code: bool = True, to_teacher: bool = False
    ) -> str:
        """The prompt for a question. The side to be predicted is never handed to the template."""
        function, pair = question.function, question.pair
        return self.render(
            direction=question.direction,
            given=pair.input if question.direction == "output" else pair.output,
            query=function.query if query else "",
            io_description=function.io_description,
            code=function.code.strip() if code else "",
            entry_point=function.entry_point,
            to_teacher=to_teacher,
        )


def answer_opening(question: Question) -> str:
    """Begin an answer, up to its first value. Given less, a small model copies the placeholder."""
    if question.direction == "output":
        return '{"output":'
    name = next(iter(codec.decode(question.pair.input)), None)
    return '{"input":' if name is None else f'{{"input": {{{codec.encode(name)}:'
