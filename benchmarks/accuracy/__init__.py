"""How often and how soon a model is right."""
