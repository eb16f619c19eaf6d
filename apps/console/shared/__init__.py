"""What several features use: guards, forms, paging, badges and CSV. It imports no feature."""
