from tests.system.operations.released.data_folder import make_data_folder
from tests.system.operations.released.record import KEY

REPORT_AND_DEACTIVATED_USER = """
INSERT INTO agents_app_testcase (id, agent, message, skill, "user", digest, author, created_at)
    VALUES (1, 'support', 'Where is it?', 'lookup', 'C1', '', 'admin', now());
INSERT INTO agents_app_evaluation (id, connection, model, status, verdict, author, created_at, skill_id, version_id)
    SELECT 1, '', '', 'running', '', 'admin', now(), id, live_id FROM skills_app_skill WHERE name = 'lookup';
INSERT INTO agents_app_trial (expected, outcome, case_id, evaluation_id) VALUES ('lookup', '', 1, 1);
UPDATE skills_app_user SET username = 'away', is_active = false WHERE username = 'editor';
"""
READ_THEM = """
from agents_app.models import Trial
from skills_app.models import User

print(*Trial.objects.values_list("agent", "message", "user").get(), sep="|", end="|")
print(*User.objects.filter(deactivated_at__isnull=False))
"""


def test_an_upgrade_copies_cases_into_their_reports_and_ends_the_sessions_of_the_deactivated(unused_server):
    server = unused_server(SECRET_KEY=KEY)
    make_data_folder(server, "0.2.0", REPORT_AND_DEACTIVATED_USER)
    assert server.python(READ_THEM) == "support|Where is it?|C1|away"
