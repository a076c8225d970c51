"""The package's modules depend on each other in one direction."""

import ast
from importlib.util import resolve_name
from pathlib import Path

import gbcore as gb


def imports_by_module(package):
    """Also those inside functions and under TYPE_CHECKING, where circles hide."""
    paths = {
        ".".join(path.relative_to(package.parent).with_suffix("").parts): path
        for path in package.rglob("*.py")
    }
    modules = {name.removesuffix(".__init__") for name in paths}
    found = {}
    for name, path in paths.items():
        module, wanted = name.removesuffix(".__init__"), set()
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                wanted |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                base = resolve_name("." * node.level + (node.module or ""), name.rpartition(".")[0])
                for alias in node.names:
                    inner = f"{base}.{alias.name}"
                    wanted.add(inner if inner in modules or alias.name == "_gbcore" else base)
        # Importing from another package runs its __init__ too.
        packages = {each.rpartition(".")[0] for each in wanted}
        wanted |= {each for each in packages if not name.startswith(f"{each}.")}
        found[module] = wanted & modules
    return found


def circles(imports):
    def reached_from(module):
        seen, waiting = set(), [module]
        while waiting:
            new = imports[waiting.pop()] - seen
            seen |= new
            waiting += new
        return seen

    reach = {module: reached_from(module) for module in imports}
    groups = {frozenset(b for b in reach[a] if a in reach[b]) for a in imports}
    return sorted((set(group) for group in groups if group), key=sorted)


def test_no_modules_import_each_other():
    assert circles(imports_by_module(Path(gb.__file__).parent)) == []


def test_a_circle_through_a_function_and_a_package_is_found(tmp_path):
    (tmp_path / "p/q").mkdir(parents=True)
    for name, text in {
        "__init__": "from . import a",
        "a": "def f():\n    from .q.b import g",
        "q/__init__": "import p.a",
        "q/b": "",
    }.items():
        (tmp_path / f"p/{name}.py").write_text(text)
    assert circles(imports_by_module(tmp_path / "p")) == [{"p.a", "p.q"}]
