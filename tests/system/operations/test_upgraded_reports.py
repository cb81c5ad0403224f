from tests.harness.clients import expect

BACK_AND_FORTH = """
from django.core.management import call_command
from agents_app.evaluations import runs
from agents_app.models import Trial
from skills_app.accounts.actor import COMMAND_LINE
from skills_app.models import User

runs.create_evaluation(COMMAND_LINE, "orders", {"connection": ""})
User.objects.create_user("away", is_active=False)
call_command("migrate", "agents_app", "0002", verbosity=0)
call_command("migrate", "skills_app", "0002", verbosity=0)
call_command("migrate", verbosity=0)
print(*Trial.objects.values_list("agent", "message", "user").get(), sep="|", end="|")
print(*User.objects.filter(deactivated_at__isnull=False))
"""


def test_an_upgrade_copies_cases_into_their_reports_and_ends_the_sessions_of_the_deactivated(start_server):
    server = start_server()
    server.api.make_agent("support").close()
    server.api.make_skill(name="orders")
    case = {"agent": "support", "message": "Where is it?", "skill": "orders", "user": "C1"}
    expect(server.api.post("/test-cases", json=case), 201)
    server.stop()
    assert server.python(BACK_AND_FORTH) == "support|Where is it?|C1|away"
