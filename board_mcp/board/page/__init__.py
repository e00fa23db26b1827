"""The steps that only the web page needs. For all else it calls the tools."""
