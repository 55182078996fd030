"""A Griffe extension that shows the docstrings on the site as help() shows them. mkdocs.yml loads it."""

import re

import griffe

from skcbs._docstrings import filled

ENTRY = re.compile(r"^(?P<name>[*\w]+) : (?P<type>.+?)(?:, default=(?P<default>.+)|, optional)?$", re.MULTILINE)
RELATED = re.compile(r"^(?P<name>[\w.]+) : ", re.MULTILINE)
CITATION = re.compile(r"^\.\. \[(\d+)\] ", re.MULTILINE)


class AsInHelp(griffe.Extension):
    """Griffe reads the source and runs none of it, so the shared text is not filled in yet."""

    def on_instance(self, *, obj, **_):
        if obj.docstring is not None:
            obj.docstring.value = filled(obj.docstring.value)

    def on_object(self, *, obj, **_):
        if obj.docstring is None:
            return
        for section in obj.docstring.parsed:
            if section.kind is griffe.DocstringSectionKind.parameters:
                restore_types(section.value, obj.docstring.value)
            elif section.title == "See Also":
                section.value.description = RELATED.sub(lambda line: link(line["name"], obj), section.value.description)
            elif section.title == "References":
                section.value.description = CITATION.sub(r"\1. ", section.value.description)


def restore_types(parameters, docstring):
    """Of a type such as {"a", "b"} or Other, Griffe keeps only the choices, and takes the first for the default."""
    written = {entry["name"]: entry for entry in ENTRY.finditer(docstring.partition("\nReturns\n")[0])}
    for parameter in parameters:
        if entry := written.get(parameter.name):
            parameter.annotation = entry["type"]
            parameter.default = entry["default"] or parameter.default


def link(name, obj):
    """The start of a list item. A bare name is that of a neighbour in the same public module."""
    if "." in name and not name.startswith("skcbs."):
        return f"- `{name}`: "
    module = re.match(r"skcbs(\.[a-z]\w*)?", obj.module.path)[0]
    target = name if "." in name else f"{module}.{name}"
    return f"- [`{name}`][{target}]: "
