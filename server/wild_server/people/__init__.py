"""Accounts, tokens, invitations, the admin's policy and the audit log."""
