"""From the remedies of findings to one plan, and its safe execution."""
