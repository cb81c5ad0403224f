from tests.system.integrations.conftest import chatty, configure, lookup, make_refund

__all__ = ["chatty", "configure", "lookup", "make_refund"]
