"""Reading and writing the text formats that people and evalpin keep."""
