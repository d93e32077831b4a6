"""What every picture of a tree shares: its boxes, their text and their colours."""
