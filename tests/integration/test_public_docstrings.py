"""Every function and method in the API reference documents its parameters and result, and has a concrete type."""

import inspect
import pkgutil
import re
import typing
from pathlib import Path

import pytest

REFERENCE_PAGE = Path(__file__).parents[2] / "docs" / "reference.md"
ENTRY_PATTERN = re.compile(r"^::: (\S+)(?:\s+options:\s+members: \[(.*)\])?", re.M)


def collect_public_functions():
    for name, members in ENTRY_PATTERN.findall(REFERENCE_PAGE.read_text("utf-8")):
        target = pkgutil.resolve_name(name)
        if inspect.isfunction(target):
            yield pytest.param(target, id=name)
        elif inspect.isclass(target):
            for member_name, member in vars(target).items():
                function = getattr(member, "__func__", member)
                is_listed = member_name in members.split(", ") if members else not member_name.startswith("_")
                if inspect.isfunction(function) and is_listed:
                    yield pytest.param(function, id=f"{name}.{member_name}")


@pytest.mark.parametrize("function", list(collect_public_functions()))
def test_public_function_documents_arguments_result_and_example(function):
    docstring = inspect.getdoc(function) or ""
    signature = inspect.signature(function)
    expected_patterns = {name: rf"^ +{name}:" for name in signature.parameters if name not in ("self", "cls")}
    expected_patterns["Examples"] = r"^Examples:\n(.*\n)*? +>>> "
    if signature.return_annotation not in (None, "None"):
        expected_patterns["Returns"] = r"^(Returns|Yields):"
    assert [name for name, pattern in expected_patterns.items() if not re.search(pattern, docstring, re.M)] == []


@pytest.mark.skipif(not hasattr(typing, "get_overloads"), reason="needs Python 3.11")
@pytest.mark.parametrize("function", list(collect_public_functions()))
def test_public_function_does_not_return_any(function):
    for variant in typing.get_overloads(function) or [function]:
        annotation = inspect.signature(variant).return_annotation
        assert annotation not in (typing.Any, "Any", list[typing.Any], "list[Any]")
