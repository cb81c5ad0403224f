from typing import Any

from django.core.management import BaseCommand

from console.operations import lost_key, secret_key


class Command(BaseCommand):
    help = "Go on with a new secret key, when the store's own is lost."

    def handle(self, **options: Any) -> None:
        if secret_key.stored_mark() in (None, secret_key.mark()):
            self.stdout.write("This is the store's key already. Nothing was changed.")
        else:
            self.stdout.write(lost_key.start_afresh())
