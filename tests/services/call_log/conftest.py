from tests.system.call_log.conftest import add_row, listed

__all__ = ["add_row", "listed"]
