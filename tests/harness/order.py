"""The order in which parallel workers take the files. Long ones start early, so that the workers end together.

`make test ARGS="--durations 30"` shows which are long.
"""

ORDER = """
    browser/console/test_every_
    services/
    browser/
    system/api/test_every_url system/integrations/test_mcp.py system/integrations/test_chat
    system/operations/test_upgrade.py system/operations/test_backup system/operations/test_start
    system/call_log/test_partitions system/releases/test_evaluations system/imports/
    system/operations/ system/demo/ system/long_calls/ system/releases/ system/routing/
    system/
"""


def rank(item):
    """A test's place is that of the first beginning in ORDER that fits it. The unit tests fit none, and come last."""
    beginnings = [f"tests/{beginning}" for beginning in ORDER.split()]
    return next((place for place, each in enumerate(beginnings) if item.nodeid.startswith(each)), len(beginnings))
