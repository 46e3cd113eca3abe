"""The bone scalpel: the state of a cut, from its sound."""
