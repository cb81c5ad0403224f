from django.core.management.commands import makemessages


class Command(makemessages.Command):
    """Also collects `Text(...)`, which marks the messages that are written below the console."""

    xgettext_options = [*makemessages.Command.xgettext_options, "--keyword=Text"]
