"""What people see: documents, pages, charts and widgets."""
