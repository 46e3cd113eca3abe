"""Leaks in boiler tubes: the DRSN-MF network and a simulator."""
