"""Keep Python type names, such as `<bool>` and `<list[Path]>`, out of Typer's help."""

from typing import Any


def replace_type_labels(command: Any, parent_context: Any = None) -> None:
    """Give each option of the Click `command` and its subcommands a metavar, which Typer shows instead of its type.

    Typer has no such override for a positional argument, so the argument's help moves to the command's description.
    """
    context = command.context_class(command, parent_context, **command.context_settings)
    for parameter in command.get_params(context):
        if parameter.param_type_name == "argument":
            parameter.hidden = True
            summary, _, details = command.help.partition("\n\n")
            command.help = f"{summary}\n\n{parameter.metavar or parameter.name.upper()}: {parameter.help}\n\n{details}"
        elif parameter.metavar is None:
            parameter.metavar = "" if parameter.is_flag else parameter.opts[0].lstrip("-").upper()
    for subcommand in getattr(command, "commands", {}).values():
        replace_type_labels(subcommand, context)
