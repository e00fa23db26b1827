"""A Plane workspace: its tasks as tools, and as a board under the gate."""
