"""All that needs a person: questions, held cards and reviews, and the one list of them."""
