"""Where proof joins the gate: in the ticket, after each check, and at the completion."""
