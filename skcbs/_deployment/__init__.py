"""What a model or a design needs once it leaves the program that made it."""
