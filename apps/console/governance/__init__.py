"""The governance report: its pages, downloads and API."""
