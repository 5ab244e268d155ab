"""A studio's app: its jobs and subscribers, and the policies that they run under."""
