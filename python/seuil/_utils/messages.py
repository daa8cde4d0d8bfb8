"""Error messages that carry the parameters which they name, so that each interface can render
them: as keywords in Python, and as flags on the command line."""

from collections.abc import Mapping
from string.templatelib import Template, convert
from typing import NamedTuple, Self


class Parameter(NamedTuple):
    """A parameter in a message. Python shows it as `name` followed by `suffix`."""

    name: str
    suffix: str = ""


class Message(str):
    """The text of a template whose interpolations may be a `Parameter` or another error."""

    template: Template

    def __new__(cls, template: Template) -> Self:
        message = super().__new__(cls, render_message(template, {}))
        message.template = template
        return message

    def __reduce__(self) -> tuple[type[str], tuple[str]]:
        return str, (str(self),)


def render_message(message: object, spellings: Mapping[str, str], format_spec: str = "") -> str:
    """Returns `message` as text, with each parameter that is in `spellings` written that way."""
    match message:
        case Parameter(name, suffix):
            return spellings.get(name, name + suffix)
        case Exception(args=(Message(template=template),)) | Message(template=template):
            return render_message(template, spellings)
        case Template():
            return "".join(
                part
                if isinstance(part, str)
                else render_message(
                    convert(part.value, part.conversion), spellings, part.format_spec
                )
                for part in message
            )
    return format(message, format_spec)
