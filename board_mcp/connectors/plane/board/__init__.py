"""A Plane project as a board under the gate."""
