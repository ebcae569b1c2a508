"""The sheet in which people mark written answers, and change any exercise's score."""
