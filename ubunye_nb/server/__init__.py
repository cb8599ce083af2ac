"""The Jupyter server extension, which answers the JupyterLab extension from the store."""
