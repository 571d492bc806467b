"""The run record, stored outputs, and other tools' results."""
