"""What may still be said of a monitor whose last state can no longer be believed."""


def stale_fields(last_alarm: object, cause: str) -> dict[str, str | None]:
    """What replaces those fields of its last state. The last word of an alarm is kept; that of normal work is not."""
    fields: dict[str, str | None] = {"confidence": None, "health": "failure", "cause": cause}
    if last_alarm != "active":
        fields.update(label="unknown", alarm="unknown")
    return fields
