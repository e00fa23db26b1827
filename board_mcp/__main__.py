"""`python -m board_mcp`, or `python path/to/board_mcp` from any folder."""

import os
import sys

if not __package__:
    # Run as a folder, whose subfolders must not shadow other modules.
    sys.path[0] = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))

from board_mcp.entry import main

sys.exit(main())
