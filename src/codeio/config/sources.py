"""Settings for reading sources and choosing among their functions."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeInt,
    PositiveInt,
    field_validator,
    model_validator,
)

from codeio.config.base import Section
from codeio.config.kinds import SourceKindName
from codeio.core.errors import CodeIOError
from codeio.core.records import Split

Level = Annotated[int, Field(ge=1, le=5)]


class SourceSettings(Section):
    location: str = Field(min_length=1)
    """A file, a folder, an installed package, a git URL, or `hf://datasets/OWNER/NAME`.
    For generated programs, any name."""
    kind: SourceKindName | None = None
    """What the location is; null detects it."""
    name: str | None = None
    """What its files' ids, and so their splits, are drawn from, beside their paths in it. With null
    that is a package's or repository's name; a folder on this machine needs none."""
    revision: str | None = Field(default=None, pattern=r"^[^\s-]\S*$")
    """The commit, tag or branch of a git repository or a hub data set."""
    column: str | None = None
    """The column of a table that holds the code; null tries the usual names."""
    encoding: str | None = None
    """The encoding of its files that have no byte-order mark, such as `cp1251`; null is UTF-8."""
    include: tuple[str, ...] = ()
    """Take functions only from paths that match one of these .gitignore-style patterns."""
    exclude: tuple[str, ...] = ()
    """Never read paths that match one of these patterns, not even for their helpers."""
    keep_imports: tuple[str, ...] = ()
    """Installed packages that functions import, even if the source holds their code."""
    cap: PositiveInt | None = None
    """Stop after this many usable files, rows or generated programs."""
    levels: tuple[Level, ...] = Field((1, 2, 3, 4, 5), min_length=1)
    """Of generated programs: 1 one statement, 2 straight lines, 3 branches, 4 loops, 5 nesting."""
    seed: NonNegativeInt = 0
    """Of generated programs."""
    licence: str | None = None
    """The licence to record; null takes it from the source, where it is stated."""
    trusted: bool = False
    """Let its code run on a machine where the sandbox cannot confine it."""

    @model_validator(mode="before")
    @classmethod
    def _from_location(cls, value: Any) -> Any:
        return {"location": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        own, given = {"levels", "seed"}, self.model_dump(exclude_defaults=True).keys()
        if self.kind != "generated":
            if given & own:
                raise ValueError("levels and seed are only for `kind: generated`")
        elif self.cap is None:
            raise ValueError("generated programs have no end, so `cap` must say how many")
        elif unfit := given - own - {"location", "kind", "cap", "licence", "trusted"}:
            raise ValueError(f"generated programs have no {min(unfit)}")
        return self

    @field_validator("include", "exclude", "keep_imports", mode="before")
    @classmethod
    def _from_pattern(cls, value: Any) -> Any:
        return [value] if isinstance(value, str) else value

    @field_validator("keep_imports")
    @classmethod
    def _are_packages(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        if not all(name.isidentifier() for name in names):
            raise ValueError("must be the import names of top-level packages, such as networkx")
        return names

    @field_validator("encoding")
    @classmethod
    def _is_known(cls, encoding: str | None) -> str | None:
        try:
            "text".encode(encoding or "utf-8")
        except LookupError:
            raise ValueError("must be the name of a text encoding, such as cp1252") from None
        return encoding

    @field_validator("location")
    @classmethod
    def _holds_no_credentials(cls, location: str) -> str:
        # Parameters are logged and committed. A ValueError would be shown with the value.
        if re.match(r"https?://[^/]*@|\w+://[^/]*:[^/]*@", location):
            raise CodeIOError("A source's URL may not hold credentials; use a credential helper.")
        return location


class IngestSettings(Section):
    sources: tuple[SourceSettings, ...] = Field(
        (
            SourceSettings(location="algorithms", kind="package", trusted=True),
            SourceSettings(location="programs", kind="generated", cap=3000, levels=(1, 2, 3, 4)),
        ),
        min_length=1,
    )
    """Where the code comes from. Each item is a location, or a mapping with one."""
    max_file_bytes: int = Field(500_000, ge=1, le=8_000_000)
    """A file or a row with more code than this is dropped."""

    @field_validator("sources", mode="before")
    @classmethod
    def _from_source(cls, value: Any) -> Any:
        return [value] if isinstance(value, str | dict) else value

    @model_validator(mode="after")
    def _generates_each_once(self) -> Self:
        made = [(s.seed, n) for s in self.sources if s.kind == "generated" for n in s.levels]
        if len(set(made)) < len(made):
            raise ValueError("a level is listed twice with one seed, which gives the same programs")
        return self


class RewriteSettings(Section):
    files: Literal["never", "fruitless", "all"] = "never"
    """Which files the teacher rewrites; `fruitless` are those that gave no pairs without it."""
    cap: PositiveInt | None = None
    """Most files to send, picked at random; null sends them all."""
    share: float = Field(1.0, gt=0, le=1)
    """The share of files to send. Unlike `cap`, it keeps its files when more are added."""
    max_file_chars: PositiveInt = 12_000
    """A longer file is not sent."""
    max_tokens: PositiveInt = 2048
    """Longest reply. A rewrite needs more room than an answer does."""
    template: str = "rewrite"
    """The request: `rewrite`, or the path of a Jinja template of your own."""
    repair_template: str = "rewrite_repair"
    """What follows a rewrite that failed: `rewrite_repair`, or the path of your own."""


def _held_out(value: Any) -> Any:
    if type(value) in (int, float) and 0 <= value <= 1:
        return value
    if isinstance(value, list | tuple) and all(isinstance(name, str) and name for name in value):
        return tuple(value)
    raise ValueError("should be a share from 0 to 1, or a list of sources and paths")


HeldOut = Annotated[float | tuple[str, ...], BeforeValidator(_held_out)]


class SelectSettings(Section):
    test: HeldOut = 0.15
    """The share of functions held out for testing, or a list of sources and paths to hold out."""
    validation: HeldOut = 0.05
    """The same for validation."""
    whole_files: bool = False
    """Never part a file's functions, even if a split then ends far from its share."""
    max_code_chars: PositiveInt | None = 700
    """Drop a function whose code, helpers included, is longer; null keeps every length."""
    min_difficulty: NonNegativeInt = 0
    """Drop a pair that executes fewer lines."""
    max_difficulty: PositiveInt | None = None
    """Drop a pair that executes more lines; null has no limit."""
    near_duplicate: float | None = Field(0.85, ge=0.7, le=1)
    """The Jaccard similarity from which two functions are one; null removes exact copies only."""
    benchmarks: list[str] | None = None
    """Names of those in `evaluate.benchmarks` that are kept out of the training data; null is all.
    Adding any other retrains nothing, and its overlap stands beside its score."""
    mutants: NonNegativeInt = 0
    """Most mutants to add for each training function: small changes to it, run on its inputs."""
    slices: NonNegativeInt = 0
    """Most slices to add for each real function: a few of its statements, on real values."""

    @property
    def held_out(self) -> dict[Split, float | tuple[str, ...]]:
        return {"test": self.test, "validation": self.validation}

    @property
    def shares(self) -> dict[Split, float]:
        """The share that is drawn for each held-out split: none, where its files are named."""
        return {split: 0 if isinstance(v, tuple) else v for split, v in self.held_out.items()}

    @property
    def named(self) -> dict[Split, tuple[str, ...]]:
        return {split: v for split, v in self.held_out.items() if isinstance(v, tuple)}

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if sum(self.shares.values()) > 1:
            raise ValueError("test and validation add up to more than 1")
        if self.max_difficulty is not None and self.max_difficulty < self.min_difficulty:
            raise ValueError("max_difficulty is below min_difficulty")
        return self
