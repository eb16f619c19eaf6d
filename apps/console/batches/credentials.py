from apps.console.runs.credentials import credentials_of as credentials_of
