"""`python -m kgc_core` is `kgc`."""

from kgc_core.cli import main

raise SystemExit(main())
