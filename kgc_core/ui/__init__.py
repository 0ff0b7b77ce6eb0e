"""What the pages share. Only this package and the pages import Streamlit."""

import gc

# By default the collector walks torch's many objects again and again, for a quarter of the start.
gc.set_threshold(20_000)
