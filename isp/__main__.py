"""`python -m isp`."""

import sys

from isp.cli import main

if __name__ == "__main__":
    sys.exit(main())
