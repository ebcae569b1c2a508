"""What passes between a class folder and the outside: handouts, downloads and sheets of grades."""
