"""The order in which parallel workers take the files.

A worker starts the shared server when a test first needs it. From then on that server uses a tenth of a core even when
idle, so the files that do without it come first. Among the rest, long ones start early, so that the workers end
together. `make test ARGS="--durations 30"` shows which are long.
"""

WITHOUT_THE_SHARED_SERVER = """
    browser/console/test_every_ system/api/test_every_url unit/ services/ browser/people/test_single_sign_on
    system/operations/test_backup system/operations/test_restore_keeps system/operations/test_faults
    system/operations/test_jobs system/operations/test_upgrade system/operations/test_full_disk
    system/operations/test_messages system/imports/test_staging system/demo/ system/long_calls/test_kills
    system/routing/test_embeddings system/routing/test_ranker_process system/executors/test_proxy
    system/client/test_manual system/imports/test_damaged_files system/call_log/test_partitions
"""
LONG_FIRST = """
    browser/ system/operations/ system/integrations/ system/imports/ system/releases/ system/long_calls/
"""
_BEGINNINGS = [f"tests/{beginning}" for beginning in (WITHOUT_THE_SHARED_SERVER + LONG_FIRST).split()]


def rank(item):
    """A test's place is that of the first beginning that fits it. Those that fit none come last."""
    return next((place for place, each in enumerate(_BEGINNINGS) if item.nodeid.startswith(each)), len(_BEGINNINGS))
