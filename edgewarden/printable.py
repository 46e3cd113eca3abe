"""Makes text from a file or from the broker safe to print."""


def printable(value: object, max_length: int = 200) -> str:
    """A terminal obeys control characters, and anyone with a login to the broker can publish them."""
    return "".join(character if character.isprintable() else "?" for character in str(value)[:max_length])
