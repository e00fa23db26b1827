"""Commands that run or reach a team server."""
