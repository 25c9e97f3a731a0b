"""Carries the project's files in the wheel, for `codeio init` to lay down."""

from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class ProjectFiles(BuildHookInterface):
    def initialize(self, version, build_data):
        # In an editable install the copies would go stale, and could shadow the package.
        if version == "editable":
            return
        root, carried = Path(__file__).parent, build_data["force_include"]  # light/ builds too.
        carried[str(root / "CHANGELOG.md")] = "codeio/CHANGELOG.md"  # Errors point to it.
        for pattern in (root / "src/codeio/project-files.txt").read_text().split():
            for path in root.glob(pattern):
                carried[str(path)] = f"codeio/project/{path.relative_to(root).as_posix()}"
