"""Readers of CSV: a person's spreadsheet, and the exports of Jira and Linear."""
