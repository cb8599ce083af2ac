"""What people see. Each view builds one document; text, HTML and Markdown render it."""
