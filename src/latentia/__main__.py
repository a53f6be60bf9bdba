"""`python -m latentia` is the `latentia` command."""

from latentia.cli import main

raise SystemExit(main())
