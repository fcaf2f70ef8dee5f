"""Other tools' files: labels come in from them, and results go out to them."""
