"""A Griffe extension that shows the docstrings on the site as help() shows them. mkdocs.yml loads it."""

import re

import griffe

import skcbs
from skcbs._docstrings import filled

MODULES = [skcbs, *(getattr(skcbs, name) for name in skcbs._MODULES)]
PUBLIC = [f"{module.__name__}.{name}" for module in MODULES for name in module.__all__]

ENTRY = re.compile(
    r"^(?P<name>[*\w]+) : (?P<type>.+?)(?:, default=(?P<default>.+)|(?P<optional>, optional))?$", re.MULTILINE
)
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
            if section.kind.value in ("parameters", "attributes"):
                restore_types(section.value, obj.docstring.value)
            elif section.title == "See Also":
                section.value.description = RELATED.sub(lambda line: link(line["name"]), section.value.description)
            elif section.title == "References":
                section.value.description = CITATION.sub(r"\1. ", section.value.description)


def restore_types(entries, docstring):
    """Of a type such as {"a", "b"} or Other, Griffe keeps only the choices, and takes the first for the default."""
    as_written = {line["name"]: line for line in ENTRY.finditer(docstring.partition("\nReturns\n")[0])}
    for entry in entries:
        if line := as_written.get(entry.name):
            entry.annotation = line["type"]
            entry.value = "None" if line["optional"] else line["default"]


def link(name):
    """The start of a list item, with a link if the name is one of ours."""
    for path in PUBLIC:
        if f".{path}".endswith(f".{name}"):
            return f"- [`{name}`][{path}]: "
    return f"- `{name}`: "
