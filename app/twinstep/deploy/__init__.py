"""Builds the Lambda bundle, and deploys the stack that runs it.

In the repository the two templates and `lambdas` are links, and a wheel holds what they point to.
"""
