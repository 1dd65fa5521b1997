"""What the end-to-end tests share: targets, a user at a keyboard, and reading muster's output."""
