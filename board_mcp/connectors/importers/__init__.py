"""Readers of other tools' files. Each gives the common record of board/transfer/records.py."""
