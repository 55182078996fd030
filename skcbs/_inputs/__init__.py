"""Turns the containers that users hold into codes and matrices, or says what is wrong with them."""
