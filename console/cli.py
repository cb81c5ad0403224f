"""The `agent-skills` command."""

import os
import sys

from django.core.management import execute_from_command_line

from console import environment


def main() -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "console.settings"
    environment.prepare_home()
    from django.conf import settings

    del settings.DATABASES["default"]["OPTIONS"]["pool"]
    execute_from_command_line(sys.argv)
