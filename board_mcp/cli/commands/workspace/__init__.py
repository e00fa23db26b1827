"""Commands about a checkout: its link, its checks and its approvals."""
