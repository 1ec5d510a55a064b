"""Sends the events of the ledger to HTTP endpoints, by the Standard Webhooks specification."""
