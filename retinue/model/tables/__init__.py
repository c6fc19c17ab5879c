"""Tables of things as stored and searched. `model/things.py` has what a user writes."""
