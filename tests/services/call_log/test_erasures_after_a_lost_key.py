from django.db import transaction

from agents_app.models import Erasure
from console.management.commands.restore import _erase_again
from console.server.backups.withdrawals import Withdrawals
from skills_app import encryption
from tests.harness.clients import expect


def test_a_restore_lists_only_the_erasures_that_it_cannot_repeat(api, agent, monkeypatch):
    def erase(user):
        expect(api.post("/erasures", json={"user": user, "agent": agent.name}))
        return Erasure.objects.latest("at")

    with monkeypatch.context() as lost_key:
        lost_key.setattr(encryption, "fingerprint", lambda text: f"another key {text}")
        earlier = erase("ann")
    later = erase("bob")
    with transaction.atomic():
        withdrawals = Withdrawals.of_present_store()
        Erasure.objects.filter(id__in=[earlier.id, later.id]).delete()  # As the backup has it.
        unrepeated = withdrawals.apply()
        transaction.set_rollback(True)
    assert unrepeated == [earlier]
    assert _erase_again(unrepeated).endswith(f"again:\n  {earlier.at:%Y-%m-%d %H:%M} UTC, for {agent.name}")
