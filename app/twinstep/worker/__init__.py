"""The one consumer loop, and the reply queue through which other processes reach this one."""
