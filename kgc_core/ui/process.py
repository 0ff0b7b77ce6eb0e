"""Process-wide settings of the app's server, which importing a module never applies."""

import gc

# Python's default of 700 walks torch's many objects again and again, for a quarter of the start.
_ALLOCATIONS_PER_COLLECTION = 20_000


def configure() -> None:
    """Collect garbage less often, and keep Streamlit offline. It is safe to call this again."""
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    from kgc_core.ui import internals  # noqa: PLC0415 (Streamlit loads faster after the line above)

    internals.keep_offline()
