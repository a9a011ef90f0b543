"""What the rules run: a file for each, and what they share. They are not a public interface."""
