from typing import Any

from django.core.management import BaseCommand

from console.server.secret_key import key_check, lost_key


class Command(BaseCommand):
    help = "Go on with a new secret key, when the store's own is lost."

    def handle(self, **options: Any) -> None:
        if key_check.stored_mark() in (None, key_check.mark()):
            self.stdout.write("This is the store's key already. Nothing was changed.")
        else:
            self.stdout.write(lost_key.start_afresh())
