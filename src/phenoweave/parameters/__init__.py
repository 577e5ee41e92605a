"""Every parameter, declared once with its type, default and meaning."""
