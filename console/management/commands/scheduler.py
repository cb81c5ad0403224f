from typing import Any

from django.core.management import BaseCommand

from console.server.launcher import background
from console.server.launcher.supervisor import Supervisor


class Command(BaseCommand):
    help = "Run only the scheduler, which queues the regular jobs. A second one waits as a standby."

    def handle(self, **options: Any) -> None:
        Supervisor([background.scheduler()]).run()
