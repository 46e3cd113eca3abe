"""The service process: storage, the network, the console and updates, so that none of them delays a pin."""
