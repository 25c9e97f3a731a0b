"""The shape of a generated program, which decides its split."""

import ast
from collections.abc import Iterable

from codeio.core.records import Function


def shape_of(code: str) -> str:
    """Give the code less its names, numbers, words and signatures."""
    tree = ast.parse(code)
    nodes = list(ast.walk(tree))
    own = {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
    own |= {node.arg for node in nodes if isinstance(node, ast.arg)}
    own |= {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}

    def plain(node: object) -> str:
        match node:
            case ast.Constant() | ast.UnaryOp(op=ast.USub(), operand=ast.Constant()):
                return "constant"
            case ast.Name(id=name) if name in own:
                return "name"
            case ast.FunctionDef():
                return f"def{plain(node.body)}"
            case ast.AST():
                return type(node).__name__ + plain([value for _, value in ast.iter_fields(node)])
            case list():
                return f"({' '.join(map(plain, node))})"
        return str(node)

    return plain(tree.body)


def one_of_each(programs: Iterable[Function]) -> list[Function]:
    """Give the first program that was made of each shape, so a higher `cap` replaces none."""

    def made(program: Function) -> tuple[int, str]:
        return int(program.origin.path.rpartition("/")[2]), program.id

    first: dict[str, Function] = {}
    for program in programs:
        shape = shape_of(program.code)
        first[shape] = min(first.get(shape, program), program, key=made)
    return list(first.values())
