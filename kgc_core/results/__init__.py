"""Tables made from runs' stored counts: comparisons, ties, sweeps and exports."""
