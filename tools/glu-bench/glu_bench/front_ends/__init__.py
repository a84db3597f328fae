"""Workers that call glu as its users do."""
