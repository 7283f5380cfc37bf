"""Items with ordered categories: graded and partial credit, beside right-or-wrong ones."""
