"""The suite from an installed package. Arguments go to pytest."""

import sys
from pathlib import Path

try:
    import pytest
except ImportError:
    sys.exit("error: the checks need pytest. Run pip install pytest.")

sys.exit(pytest.main([str(Path(__file__).parent), "-p", "no:cacheprovider", *sys.argv[1:]]))
