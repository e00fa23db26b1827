"""Who holds which card. This folder alone reads and writes claims."""
