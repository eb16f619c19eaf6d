"""The pages for signing in: passwords, single sign-on, second factors, and confirming accounts."""
