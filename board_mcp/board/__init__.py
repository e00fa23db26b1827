"""What runs beside the data: cards, claims, decisions and the rules between them."""
